"""The HTML report, a package for each version of its look.

`verify` makes a bundle's report.html again and compares the bytes, so a version that has been
released never changes. To change the look, copy the newest package to the next number, add it to
RECIPES, and point VERSION and stillframe.report at it.
"""

NAME, VERSION = "report.html", 1
