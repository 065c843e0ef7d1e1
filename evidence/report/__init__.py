"""The HTML report, with one package for each version of its look.

`verify` renders a bundle's report.html again and compares the bytes, so the output of a released
version never changes. To change the look, copy the newest package and its `bundle/report_vN.py` to
the next number, add it to `RECIPES` in `bundle/derived.py`, and point `VERSION` and
`stillframe/_api/report.py` at it.
"""

NAME = "report.html"
VERSION = 1
