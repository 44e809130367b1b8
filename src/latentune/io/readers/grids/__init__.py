"""The factor grids of Locatello et al. (2020), in the formats that their authors published."""
