"""The HTML report: a fixed page, and after it the data that the page's script shows.

`page.py` puts the page together from `assets/`. The data of an export is written by `records.py`,
and that of a bundle by `bundle/report_v2.py`. `v1/` is kept only to verify bundles of version 1.
"""

NAME = "report.html"
VERSION = 2
"""The version of the recipe that a new bundle gets. A new look needs no new one."""
