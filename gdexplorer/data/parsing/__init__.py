"""The stages that turn text or a worksheet into a `Table`.

`text` or `workbook` splits the input into rows of cells. `assemble` then locates the data
(`layout`), names the columns (`header`), removes notes (`row_filter`), converts the cells
(`columns`) and removes totals and other statistics (`summary_rows`).
"""
