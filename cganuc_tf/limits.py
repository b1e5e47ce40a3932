"""The largest inputs that are accepted. Past them the answer is a quick refusal."""

MAX_FILE_BYTES = 4 * 1024**3  # of CSV text or workbook content, after decompression
MAX_ROWS = 50_000_000
MAX_COLUMNS = 10_000
MAX_CATEGORIES = 100_000  # distinct values in one text column
MAX_DRAWS_PER_ROW = 250_000
MIN_STRATIFIED_DRAWS = 100  # also the fewest behind a summary, whose quantiles reach 1% and 99%
MAX_HORIZON = 250  # days
MAX_CLASSES = 1_000
MAX_TARGETS = 100
MAX_KEPT_DRAWS = 1_000_000_000  # numbers in one array of draws; summaries alone have no such limit

# A Parquet table past either of these is streamed, and a sample of this size stays in memory.
MAX_ROWS_IN_MEMORY = 1_000_000
MAX_CELLS_IN_MEMORY = 20_000_000
