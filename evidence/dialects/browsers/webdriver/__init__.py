"""Classic WebDriver, the HTTP protocol between Selenium and a driver such as chromedriver."""

import re

from stillframe._core.evidence.base.tool_kinds import ToolKinds
from stillframe._core.evidence.dialects.browser_dialect import (
    BrowserReader,
    BuiltInBrowserDialect,
    VersionProbe,
)


def _create_reader(tools: ToolKinds) -> BrowserReader:
    from stillframe._core.evidence.dialects.browsers.webdriver.reader import WebDriverReader

    return WebDriverReader(tools)


WEBDRIVER = BuiltInBrowserDialect(
    name="webdriver",
    reader=_create_reader,
    variables=("WEBDRIVER_URL",),
    version_probe=VersionProbe(
        paths=re.compile(r"/session$"),
        version=re.compile(
            rb'"browserName": ?"([^"]+)".*?"browserVersion": ?"([^"]+)"', flags=re.DOTALL
        ),
    ),
)
