"""How large an input may be. Each limit lies well above real use."""

MAX_FILES = 100_000
MAX_COLUMNS = 10_000
MAX_LINE_BYTES = 1_000_000
MAX_ROWS_ABOVE_HEADER = 100
MAX_UNZIPPED_BYTES = 500_000_000_000
MAX_PACKING_RATIO = 500  # a day's standstill packs about 100 to 1; one repeated byte, 1,000 to 1
MAX_NESTED_BYTES = 300_000_000  # an archive, workbook or Parquet file inside an archive
MAX_WORKBOOK_BYTES = 400_000_000  # unzipped; a sheet is held in memory whole
MAX_SHEET_CELLS = 6_500_000  # loading a sheet takes about 80 bytes a cell
MAX_WINDOW_ROWS = 200_000
MAX_ROCK_ROWS = 100_000
