"""Drives a site with Selenium and then with helium. It runs in the libraries' own Python."""

import os
import sys

import helium
from selenium import webdriver
from selenium.common import NoSuchElementException, StaleElementReferenceException
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.chromium.remote_connection import ChromiumRemoteConnection
from selenium.webdriver.common.by import By


def use_selenium(driver, site):
    driver.implicitly_wait(0)
    driver.get(site)
    print(driver.current_url, driver.title, len(driver.page_source))
    email = driver.find_element(By.ID, "email")
    print(email.is_displayed(), email.get_attribute("value"), email.is_enabled(), email.rect)
    email.clear()
    email.send_keys("ann", Keys.CONTROL, "a", Keys.NULL, "bo")
    try:
        driver.find_element(By.ID, "absent")
    except NoSuchElementException:
        print("absent")
    password = driver.find_elements(By.TAG_NAME, "input")[1]
    print(password.get_attribute("type"), password.accessible_name)
    password.send_keys("tangerine" + Keys.TAB)
    buy = driver.find_element(By.CSS_SELECTOR, "#buy")
    print(buy.text, buy.tag_name)
    ActionChains(driver).double_click(buy).perform()
    ActionChains(driver).click(email).send_keys("hi").perform()
    ActionChains(driver).drag_and_drop(buy, email).perform()
    ActionChains(driver).scroll_by_amount(0, 50).perform()
    driver.execute_script("arguments[0].click()", buy)
    driver.execute_script("return window.innerHeight")
    driver.execute_script("setTimeout(() => prompt('Name?'))")
    helium.wait_until(helium.Alert().exists, interval_secs=0.05)
    driver.switch_to.alert.send_keys("Ann")
    driver.switch_to.alert.accept()
    driver.find_element(By.LINK_TEXT, "Travel books").click()
    driver.execute_script("return document.body.innerText")
    try:
        buy.click()
    except StaleElementReferenceException:
        print("stale")
    driver.back()
    first = driver.current_window_handle
    driver.switch_to.new_window("tab")
    driver.execute("executeCdpCommand", {"cmd": "Page.navigate", "params": {"url": site + "form"}})
    driver.add_cookie({"name": "basket", "value": "quince-and-damson"})
    driver.add_cookie(driver.get_cookies()[0])
    driver.execute("executeCdpCommand", {"cmd": "Network.getCookies", "params": {}})
    headers = {"headers": {"Authorization": "Bearer greengage"}}
    driver.execute("executeCdpCommand", {"cmd": "Network.setExtraHTTPHeaders", "params": headers})
    driver.find_element(By.NAME, "q").submit()
    driver.close()
    driver.switch_to.window(first)


def use_helium(driver, site):
    helium.go_to(site)
    helium.write("marmalade", into="Password")
    helium.press(helium.ENTER)
    helium.hover("Welcome")
    helium.click("Buy now")
    helium.scroll_down(num_pixels=300)
    driver.get_screenshot_as_png()


if __name__ == "__main__":
    site, chromium, *flags = sys.argv[1:]
    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    for flag in flags:
        options.add_argument(flag)
    connection = ChromiumRemoteConnection(os.environ["WEBDRIVER_URL"], "goog", "chrome")
    with webdriver.Remote(connection, options=options) as driver:
        helium.set_driver(driver)
        use_selenium(driver, site)
        use_helium(driver, site)
