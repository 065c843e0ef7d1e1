"""A smolagents CodeAgent that drives Selenium through helium, and sees a screenshot each step."""

import sys
from io import BytesIO

import helium
from PIL import Image
from selenium import webdriver
from smolagents import CodeAgent, OpenAIServerModel


def attach_screenshot(step, agent):
    step.observations_images = [Image.open(BytesIO(driver.get_screenshot_as_png())).copy()]
    step.observations = f"{step.observations or ''}\nCurrent URL: {driver.current_url}"


options = webdriver.ChromeOptions()
options.binary_location = "/usr/bin/chromium"
driver = helium.start_chrome(headless=True, options=options)

agent = CodeAgent(
    tools=[],
    model=OpenAIServerModel("scripted", api_base="http://127.0.0.1:8080/v1", api_key="none"),
    additional_authorized_imports=["helium"],
    step_callbacks=[attach_screenshot],
    max_steps=6,
    verbosity_level=0,
)
agent.python_executor("from helium import *")
try:
    print(agent.run(f"{sys.argv[1]}\nUse helium, which is imported, to drive the browser."))
finally:
    helium.kill_browser()
