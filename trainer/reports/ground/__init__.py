"""The ground and progress report: its sums, and their page, workbook and JSON."""
