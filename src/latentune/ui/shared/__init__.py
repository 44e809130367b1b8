"""What both pages use: rows, pictures and maps, and the scripts and styles that show them."""
