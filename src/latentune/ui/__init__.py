"""The two pages, the report and the review, and the scripts that they share."""
