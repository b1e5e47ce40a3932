"""Walking forward: forecasts by period, tests of their scores and tails, trading on them, and the report."""
