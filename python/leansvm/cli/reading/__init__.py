"""From DATA to Arrow tables or sparse rows, in batches.

Two rules hold for every format: each data row gives one row, in order, and any line or filled column
that is left out is reported.
"""
