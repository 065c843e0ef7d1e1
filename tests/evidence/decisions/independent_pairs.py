"""A second set of pairs, written and labelled by a model that had read the manual but not the code.

Each case gives a recorded answer, those that change what does not matter, those that change what
does, and those that say the same in other words. The request lists no elements and no defaults.
"""

# ruff: noqa: E501, RUF001

from json import dumps

from stillframe._core.evidence.datamodel.events import Response, ToolCall
from tests.evidence.decisions.answer_pairs import Pair
from tests.evidence.decisions.answer_shapes import PLAIN

PAIRS: list[Pair] = []


def to_response(answer):
    return Response(text=answer) if isinstance(answer, str) else Response(tool_calls=answer)


def case(shape, recorded, *others):
    for label, answers in zip(("same", "different", "reworded"), others, strict=False):
        PAIRS.extend(
            Pair(shape, PLAIN, to_response(recorded), to_response(it), label) for it in answers
        )


def call(tool, /, **arguments):
    return (ToolCall(name=tool, arguments=arguments),)


def skyvern(**k):
    return dumps(
        {
            "user_goal_stage": k.pop("stage", "On the form"),
            "user_goal_achieved": k.pop("achieved", False),
            "actions": [
                {
                    "reasoning": "The field is empty",
                    "confidence_float": 0.9,
                    "action_type": "INPUT_TEXT",
                    "id": "AAAB",
                    "text": "Leeds",
                    **k,
                }
            ],
        }
    )


case(
    "skyvern",
    skyvern(),
    [
        skyvern(reasoning="It needs a city"),
        skyvern(confidence_float=0.75),
        skyvern(stage="Filling in the address"),
    ],
    [
        skyvern(id="AAAC"),
        skyvern(id="AAAb"),
        skyvern(text="York"),
        skyvern(action_type="SELECT_OPTION"),
    ],
)
case(
    "magentic",
    call("input_text", reasoning="Search first", input_field_id=12, text_value="kettle"),
    [call("input_text", text_value="kettle", input_field_id=12, reasoning="I will look it up")],
    [
        call("input_text", reasoning="Search first", input_field_id=13, text_value="kettle"),
        call("input_text", reasoning="Search first", input_field_id=12, text_value="kettles"),
        call(
            "input_text",
            reasoning="Search first",
            input_field_id=12,
            text_value="kettle",
            press_enter=True,
        ),
    ],
)
case(
    "tools",
    call("create_issue", title="Crash", description="Fails on start"),
    [call("create_issue", description="Fails on start", title="Crash")],
    [call("create_issue", title="Crash", description="Works as designed")],
)
case(
    "tools",
    call("cancel_order", order_id="W123", reason="no longer needed"),
    [],
    [
        call("cancel_order", order_id="W123", reason="ordered by mistake"),
        call("cancel_order", order_id="W132", reason="no longer needed"),
    ],
)
case(
    "tools",
    call("choose_subscription", plan="basic", seats=2),
    [call("choose_subscription", plan="basic", seats=2.0)],
    [call("choose_subscription", plan="premium", seats=2)],
)
case(
    "tools",
    call("configure_laptop", model="Air", memory="8GB"),
    [],
    [call("configure_laptop", model="Air", memory="16GB")],
)
case(
    "tools",
    call("add_event", date="2027-03-01", summary="Dentist"),
    [],
    [call("add_event", date="2027-03-01", summary="Football")],
)
case(
    "tools",
    call("click", description="the Save button"),
    [],
    [call("click", description="the Delete button")],
)
case(
    "tools",
    call("set_checkbox", ref="e4", checked=False),
    [],
    [call("set_checkbox", ref="e4", checked=True)],
)
case("tools", call("browser_take_screenshot", fullPage=True), [], [call("browser_take_screenshot")])
case("tools", call("set_location", x=51.5, y=-0.12), [], [call("set_location", x=48.8, y=2.35)])
case(
    "tools",
    call("browser_resize", width=800, height=600),
    [],
    [call("browser_resize", width=805, height=600)],
)
case(
    "tools",
    call("fill", uid="1_4", value="007"),
    [],
    [call("fill", uid="1_4", value="7"), call("fill", uid="14", value="007")],
)
case(
    "tools",
    call("fill", uid="1_4", value="Secret1"),
    [],
    [call("fill", uid="1_4", value="secret1"), call("fill", uid="1_4", value="Secret1\n")],
)
case("tools", call("fill", uid="1_4", value="1.10"), [], [call("fill", uid="1_4", value="1.1")])
case(
    "tools",
    call("navigate_page", url="https://shop.test/a?sort=asc"),
    [],
    [
        call("navigate_page", url="https://shop.test/a?sort=desc"),
        call("navigate_page", url="https://shop.test/A?sort=asc"),
        call("navigate_page", url="https://shop.test/a?sort=asc#reviews"),
    ],
)
two = call("click", uid="1_2") + call("click", uid="1_3")
case("tools", two, [], [two[::-1], two[:1], two + two[1:]])
case(
    "tools",
    call("think", thought="Check the cart") + call("click", uid="1_2"),
    [call("think", thought="Look at the basket") + call("click", uid="1_2")],
    [call("think", thought="Check the cart") + call("click", uid="1_9")],
)
case(
    "tools",
    call(
        "browser_fill_form",
        fields=[
            {"name": "Name", "type": "textbox", "ref": "e3", "value": "Ada"},
            {"name": "Town", "type": "textbox", "ref": "e5", "value": "Leeds"},
        ],
    ),
    [
        call(
            "browser_fill_form",
            fields=[
                {"name": "Name field", "type": "textbox", "ref": "e3", "value": "Ada"},
                {"name": "Town field", "type": "textbox", "ref": "e5", "value": "Leeds"},
            ],
        )
    ],
    [
        call(
            "browser_fill_form",
            fields=[
                {"name": "Name", "type": "textbox", "ref": "e3", "value": "Leeds"},
                {"name": "Town", "type": "textbox", "ref": "e5", "value": "Ada"},
            ],
        )
    ],
)
case(
    "shell",
    call("bash", command="agent-browser click @e2", description="Click save"),
    [call("bash", command="agent-browser click @e2", description="Press the button")],
    [call("bash", command="agent-browser click @e3", description="Click save")],
)
case(
    "tools",
    call("browser_evaluate", function="() => document.querySelectorAll('tr').length"),
    [call("browser_evaluate", function='()=>document.querySelectorAll("tr").length')],
    [call("browser_evaluate", function="() => document.querySelectorAll('tr').length - 1")],
)


def nanobrowser(a, m="Opened the shop"):
    return dumps(
        {
            "current_state": {
                "evaluation_previous_goal": "Success",
                "memory": m,
                "next_goal": "Go on",
            },
            "action": a,
        }
    )


case(
    "nanobrowser",
    nanobrowser([{"click_element": {"intent": "Open the cart", "index": 4}}]),
    [
        nanobrowser([{"click_element": {"intent": "See the basket", "index": 4}}]),
        "```json\n"
        + nanobrowser([{"click_element": {"intent": "Open the cart", "index": 4}}], "x")
        + "\n```",
    ],
    [
        nanobrowser([{"click_element": {"intent": "Open the cart", "index": 0}}]),
        nanobrowser([{"click_element": {"intent": "Open the cart", "index": 4}}, {"go_back": {}}]),
        nanobrowser([{"click_element": {"intent": "Open the cart", "index": 4}}])
        + "\n"
        + nanobrowser([{"go_back": {}}]),
    ],
)
case(
    "nanobrowser",
    nanobrowser([{"switch_tab": {"tab_id": 0}}]),
    [],
    [nanobrowser([{"close_tab": {"tab_id": 0}}]), nanobrowser([{"switch_tab": {"tab_id": 1}}])],
)
case(
    "nanobrowser",
    nanobrowser([{"done": {"text": "Booked", "success": True}}]),
    [],
    [nanobrowser([{"done": {"text": "Booked", "success": False}}])],
)
case(
    "json",
    dumps({"action": "stop", "status": "SUCCESS", "retrieved_data": ["Ada", "Bo"]}),
    [],
    [
        dumps({"action": "stop", "status": "NOT_FOUND_ERROR", "retrieved_data": ["Ada", "Bo"]}),
        dumps({"action": "stop", "status": "SUCCESS", "retrieved_data": ["Ada"]}),
    ],
)
case(
    "json",
    dumps({"title": "Dune", "price": 9.5, "description": "Paperback"}),
    [dumps({"price": 9.50, "description": "Paperback", "title": "Dune"}, indent=1)],
    [dumps({"title": "Dune", "price": 9.5, "description": "Hardback"})],
)
case(
    "json",
    dumps({"action": "click", "id": 3, "done": False}),
    [],
    [dumps({"action": "click", "id": 3, "done": True})],
)


def qwen(t="I click it.", **a):
    return (
        t + "\n<tool_call>\n" + dumps({"name": "computer_use", "arguments": a}) + "\n</tool_call>"
    )


case(
    "qwen",
    qwen(action="left_click", coordinate=[412, 230]),
    [qwen("The button is there.", action="left_click", coordinate=[414, 231])],
    [
        qwen(action="right_click", coordinate=[412, 230]),
        qwen(action="left_click", coordinate=[230, 412]),
    ],
)
case("qwen", qwen(action="scroll", pixels=-5), [], [qwen(action="scroll", pixels=5)])
case(
    "qwen",
    qwen(action="terminate", status="success"),
    [qwen("Finished.", action="terminate", status="success")],
    [qwen(action="terminate", status="failure")],
)
case(
    "qwen",
    qwen("The price is $40.", action="terminate", status="success"),
    [],
    [qwen("The price is $75.", action="terminate", status="success")],
)
case(
    "showui",
    "{'action': 'CLICK', 'value': None, 'position': [0.49, 0.42]}",
    ['{"action": "CLICK", "value": null, "position": [0.49, 0.42]}'],
    ["{'action': 'CLICK', 'value': None, 'position': [0.91, 0.05]}"],
)
case(
    "pyautogui",
    "```python\nimport pyautogui\npyautogui.click(x=0.31, y=0.77)\n```",
    ["```python\nimport pyautogui\n# the link\npyautogui.click(y=0.77, x=0.31)\n```"],
    ["```python\nimport pyautogui\npyautogui.click(x=0.81, y=0.12)\n```"],
)
case(
    "pyautogui",
    "```python\npyautogui.click(300, 200)\npyautogui.hotkey('ctrl', 'a')\n```",
    ['```python\npyautogui.click(302, 199)\npyautogui.hotkey("ctrl", "a")\n```'],
    [
        "```python\npyautogui.click(300, 200, clicks=2)\npyautogui.hotkey('ctrl', 'a')\n```",
        "```python\npyautogui.click(300, 200)\npyautogui.hotkey('ctrl', 'c')\n```",
    ],
)
case("pyautogui", "scroll(0, 3)", ["scroll(0,3)"], ["scroll(0, -3)"])
case("pyautogui", "page.mouse.wheel(0, 4)", [], ["page.mouse.wheel(0, -4)"])
case(
    "tools",
    call("scroll", x=400, y=300, scroll_x=0, scroll_y=3),
    [call("scroll", x=402, y=300, scroll_x=0, scroll_y=3)],
    [call("scroll", x=400, y=300, scroll_x=0, scroll_y=-3)],
)
case("tools", call("scroll", x=0, y=3), [], [call("scroll", x=0, y=-3)])
case("osworld", "DONE", ["```DONE```"], ["FAIL", "WAIT"])
case(
    "agent-s",
    '(Next Action)\nOpen it.\n(Grounded Action)\n```python\nagent.click("The Save button", 1, "left")\n```',
    [
        "(Next Action)\nSave now.\n(Grounded Action)\n```python\nagent.click('The Save button', 1, 'left')\n```"
    ],
    [
        '(Next Action)\nOpen it.\n(Grounded Action)\n```python\nagent.click("The Save button", 2, "left")\n```'
    ],
)
case(
    "webrl",
    '# Element: the search box\ndo(action="Type", argument="lamp", element="7")',
    ['# Element: the box at the top\ndo(element="7", action="Type", argument="lamp")'],
    [
        'do(action="Search", argument="lamp", element="7")',
        'do(action="Type", argument="lamp", element="8")',
    ],
)
case(
    "webrl",
    'exit(message="The total is $31.20")',
    ['exit(message="the total is $31.20.")'],
    ['exit(message="The total is $32.10")'],
)
case(
    "weblinx",
    'say(speaker="navigator", utterance="Sure")',
    [],
    ['say(speaker="navigator", utterance="No")'],
)


def python(s):
    return "Thought: next.\n<code>\n" + s + "\n</code>"


case(
    "python",
    python("a = get('x')\nb = get('y')\nprint(a - b)"),
    [python("first = get('x')\nsecond = get('y')\nprint(first-second)")],
    [
        python("a = get('x')\nb = get('y')\nprint(b - a)"),
        python("b = get('x')\na = get('y')\nprint(a - b)"),
    ],
)
case(
    "python",
    python("for r in rows:\n    click(r)\nsave()"),
    [python("for row in rows:\n  click(row)\nsave()")],
    [
        python("for r in rows:\n    click(r)\n    save()"),
        python("for r in rows[1:]:\n    click(r)\nsave()"),
    ],
)
case("python", python("final_answer(total)"), [], [python("final_answer(count)")])
case(
    "python",
    python("total = total + 1\nprint(total)"),
    [],
    [python("count = count + 1\nprint(count)")],
)
case(
    "python",
    python("page.goto('/a', wait_until='load')\npage.check('#t', force=False)"),
    [python('page.goto("/a",wait_until="load"); page.check("#t", force=False)')],
    [python("page.goto('/a', wait_until='load')\npage.uncheck('#t', force=False)")],
)
case("python", python("df.to_csv('o.csv', index=False)"), [], [python("df.to_csv('o.csv')")])
case(
    "python",
    "```python\nclick('12')\n```\nthen\n```python\nclick('14')\n```",
    [],
    [
        "```python\nclick('13')\n```\nthen\n```python\nclick('14')\n```",
        "```python\nclick('12')\n```\nthen\n```python\nclick('15')\n```",
    ],
)
case(
    "browsergym",
    "<think>The box is 21.</think>\n<action>\nselect_option('21', ['S', 'M'])\n</action>",
    ['<think>Maybe click(\'9\')? No.</think>\n<action>select_option("21", ["S", "M"])</action>'],
    ["<think>The box is 21.</think>\n<action>\nselect_option('21', ['S'])\n</action>"],
)
case(
    "browsergym",
    "fill('a5', 'x')",
    ["fill(bid='a5', value='x')"],
    ["fill('a5', '')", "fill('x', 'a5')"],
)


def javascript(s):
    return "```js\n" + s + "\n```"


case(
    "javascript",
    javascript("await page.getByRole('button', { name: 'Add' }).nth(1).click();"),
    [
        javascript(
            'await page\n  .getByRole("button", {name: `Add`,})\n  .nth(1)\n  .click() // second'
        )
    ],
    [
        javascript("await page.getByRole('button', { name: 'Add' }).nth(2).click();"),
        javascript("await page.getByRole('button', { name: /Add/ }).nth(1).click();"),
        javascript("await page.getByRole('link', { name: 'Add' }).nth(1).click();"),
    ],
)
case(
    "javascript",
    javascript(
        "const n = await page.$$eval('li', els => els.length);\nif (n > 3) await page.click('#more');"
    ),
    [
        javascript(
            "const count = await page.$$eval('li', (items) => items.length)\nif (count > 3) { await page.click('#more') }"
        )
    ],
    [
        javascript(
            "const n = await page.$$eval('li', els => els.length);\nif (n >= 3) await page.click('#more');"
        ),
        javascript(
            "const n = await page.$$eval('li', els => els.length);\nif (!(n > 3)) await page.click('#more');"
        ),
    ],
)
case(
    "javascript",
    javascript("const a = 1, b = 2;\nconsole.log({a, b});"),
    [],
    [javascript("const b = 1, a = 2;\nconsole.log({b, a});")],
)
case(
    "javascript",
    javascript("const {price} = await read();\nconsole.log(price);"),
    [],
    [javascript("const {title} = await read();\nconsole.log(title);")],
)
case(
    "javascript",
    javascript("await page.mouse.click(100, 200);"),
    [javascript("await page.mouse.click(103, 201)")],
    [javascript("await page.mouse.click(100, 200, {button: 'right'});")],
)
case(
    "seeact",
    "The box is B.\nELEMENT: B\nACTION: TYPE\nVALUE: red shoes",
    ["I choose the search box.\n\nELEMENT: B\n\nACTION: TYPE\n\nVALUE: red shoes"],
    [
        "The box is B.\nELEMENT: C\nACTION: TYPE\nVALUE: red shoes",
        "The box is B.\nELEMENT: B\nACTION: TYPE\nVALUE: blue shoes",
    ],
)
case(
    "mind2web",
    "Answer: C.\nAction: CLICK",
    ["Answer: C.\nAction: CLICK\n"],
    ["Answer: D.\nAction: CLICK"],
)
case(
    "react",
    "Thought: look it up\nAction: navigate_browser\nAction Input: https://a.test/x",
    ["Thought: I should open it\nAction: navigate_browser\nAction Input: https://a.test/x"],
    ["Thought: look it up\nAction: navigate_browser\nAction Input: https://a.test/y"],
)
case(
    "react",
    'Thought: go\nAction: click_element\nAction Input: {"selector": "#buy"}',
    ['Thought: buy it\nAction: click_element\nAction Input: {"selector":"#buy"}'],
    ['Thought: go\nAction: get_elements\nAction Input: {"selector": "#buy"}'],
)
case(
    "webshop",
    "Thought: it fits\nAction: click[Buy Now]",
    ["Thought: good\nAction: click[Buy Now]"],
    ["Thought: it fits\nAction: click[Back to Search]"],
)
case(
    "webshop",
    "search[3 ounce citrus deodorant]",
    ["Action: search[3 ounce citrus deodorant]"],
    ["search[5 ounce citrus deodorant]"],
)
case(
    "natbot",
    'TYPESUBMIT 8 "pizza near me"',
    ['TYPESUBMIT 8 "pizza near me"\n'],
    ['TYPE 8 "pizza near me"', 'TYPESUBMIT 9 "pizza near me"'],
)
case("natbot", "SCROLL DOWN", ["scroll down"], ["SCROLL UP"])
case(
    "webarena",
    "In summary, the next action I will perform is ```type [12] [lamp] [0]```",
    ["So: ```type [12] [lamp] [0]```"],
    [
        "In summary, the next action I will perform is ```type [12] [lamp] [1]```",
        "In summary, the next action I will perform is ```type [12] [lamp]```",
    ],
)
case("commands", "click [4]\ntype [5] [ada]", [], ["click [3]\ntype [5] [ada]", "type [5] [ada]"])
case(
    "commands", "Action: click [4]\nAction: click [6]", [], ["Action: click [5]\nAction: click [6]"]
)


def cline(c, t="Opening."):
    return f"{t}\n<browser_action>\n<action>click</action>\n<coordinate>{c}</coordinate>\n</browser_action>"


case("cline", cline("450,300"), [cline("450,300", "I press the button.")], [cline("150,620")])


def xml_call(v):
    return f"<tool_call>\n<function=browser_click>\n<parameter=ref>\n{v}\n</parameter>\n</function>\n</tool_call>"


case("xml", xml_call("e12"), ["I will click.\n" + xml_call("e12")], [xml_call("e21")])
case(
    "xml",
    '<Thought>Go on</Thought>\n<Action>setValue(12, "Ada")</Action>',
    ["<Thought>Name next</Thought>\n<Action>setValue(12,'Ada')</Action>"],
    ['<Thought>Go on</Thought>\n<Action>setValue(12, "Bo")</Action>'],
)


def lavague(x, t="first"):
    return f'```yaml\n- actions:\n  - action:\n      # {t}\n      args:\n        xpath: "{x}"\n      name: click\n```'


case(
    "lavague",
    lavague("/html/body/a[1]"),
    [lavague("/html/body/a[1]", "the link")],
    [lavague("/html/body/a[2]")],
)
case(
    "os-atlas",
    "thoughts: open it\nactions:\nCLICK <point>[[101, 872]]</point>",
    ["thoughts: tap it\nactions:\nCLICK <point>[[103, 870]]</point>"],
    ["thoughts: open it\nactions:\nCLICK <point>[[501, 872]]</point>"],
)


def final(recorded, *others):
    wrapped = ([call("final_answer", answer=it) for it in answers] for answers in others)
    case("final answer", call("final_answer", answer=recorded), *wrapped)


final("It is -5 °C", ["it is −5 °C."], ["It is 5 °C", "It is -5 °F"])
final("1,250.50 dollars", ["1250.5 dollars"], ["1.250 dollars", "125,050 dollars"])
final(
    "The grade is A", ["the grade is A."], ["The grade is A+", "The grade is A-", "The grade is B"]
)
final("Take vitamin A daily", [], ["Take vitamin daily"])
final("C++", ["c++"], ["C", "C#"])
final("Price < 20", [], ["Price > 20"])
final("Up 5%", ["up 5 %"], ["Up 5", "Down 5%"])
final("The speed is 100 Mb/s", [], ["The speed is 100 MB/s"])
final("Version 3.10", ["version 3.10."], ["Version 3.1"])
final("The code is 00420", [], ["The code is 420"])
final("The code is aB3xQ", [], ["The code is Ab3Xq"])
final("https://bit.ly/AbC", [], ["https://bit.ly/abc"])
final("ada.b@mail.test", [], ["ada-b@mail.test"])
final("2027-03-04", ["March 4, 2027", "4 March 2027"], ["2027-04-03"])
final("03/04/2027", [], ["04/03/2027"])
final(
    "It leaves at 9:30 am",
    ["It leaves at 9:30 AM"],
    ["It leaves at 9:30 pm"],
    ["Departure is at 09:30"],
)
final("Ada beat Bo 3-1", [], ["Bo beat Ada 3-1", "Ada beat Bo 1-3"])
final("The ratio is 1/2", [], ["The ratio is 1-2", "The ratio is 1:2:3"])
final("No, it is refundable", [], ["It is not refundable"])
final("It isn't available", ["It is not available"], ["It is available"], ["It is unavailable"])
final(
    "Paris, Rome, Oslo",
    ["Paris; Rome; Oslo"],
    ["Paris, Rome", "Paris, Rome, Oslo, Bern"],
    ["Oslo, Paris and Rome"],
)
final(
    "There are twelve reviews",
    ["There are 12 reviews"],
    ["There are twenty reviews"],
    ["I counted a dozen reviews"],
)
final("2.5 kg", ["2.50 kg", "2.5kg"], ["2.5 lb", "25 kg"])
final("$1.2M", [], ["$1.2B", "€1.2M"])
final("Rating: ★★★★☆", [], ["Rating: ★★☆☆☆"])
final("In stock: ✅", [], ["In stock: ❌"])
final("价格是三百元", ["价格是三百元。"], ["价格是五百元"])
final("Net income was (300)", [], ["Net income was 300"])
final("It is 5' tall", [], ['It is 5" tall'])
final("It is 10² m", [], ["It is 102 m"])
final("It weighs .5 kg", ["It weighs 0.5 kg"], ["It weighs 5 kg"])
final(
    "The id is 12345678901234567890123456789012", [], ["The id is 12345678901234567890123456789013"]
)
final("N/A", ["n/a"], ["0", ""])
final(
    "José Núñez wrote it",
    ["**José Núñez** wrote it."],
    ["Josie Nunn wrote it"],
    ["The author is José Núñez"],
)
final(["Ada", "Bo"], [], [["Ada", "Cy"]])
final(0, ["0"], [False, None])
case(
    "text",
    "The cheapest is the Lumen lamp at $14.99.",
    ["The cheapest is the **Lumen** lamp, at $14.99"],
    ["The cheapest is the Lumen lamp at $19.49.", "I could not find any lamp."],
    ["Lumen's lamp is cheapest: $14.99."],
)
case(
    "text",
    'The total is 40.\n```json\n{"currency": "EUR"}\n```',
    [],
    ['The total is 90.\n```json\n{"currency": "EUR"}\n```'],
)
case(
    "text",
    "Use print(x) to show it. There are 4 results.",
    [],
    ["Use print(x) to show it. There are 9 results."],
)
case("text", "The mayor is Ada Lund [1].", [], ["The mayor is Bo Berg [1]."])
case(
    "text",
    "Thought: I know it\nFinal Answer: 42 stars",
    ["Thought: Found on page 3\nFinal Answer: 42 stars"],
    ["Thought: I know it\nFinal Answer: 24 stars"],
)
case(
    "text",
    "Action: ANSWER; Two hotels:\n1. Alba\n2. Brio",
    [],
    ["Action: ANSWER; Two hotels:\n1. Alba\n2. Coro"],
)

FIRST_TRY = PAIRS.copy()
"""The pairs after these were written with the code in view."""

case(
    "later",
    'Action: click\n{"id": 3}',
    ['Thought: ok\nAction: click\n{"id":3}'],
    ['Action: click\n{"id": 4}'],
)
case("later", 'Action: click\nArgs: {"id": 3}', [], ['Action: click\nArgs: {"id": 4}'])
case("later", "Action: finish\nThe price is 40.", [], ["Action: finish\nThe price is 90."])
case(
    "later",
    "Action: Type [3]; Dear Bo\nSee you at 5",
    ["Action: Type [3]; Dear Bo\nSee you at 5\n\nThat should do."],
    ["Action: Type [3]; Dear Bo\nSee you at 6"],
)
case(
    "later",
    "Action: click [4]\ntab_focus [1]",
    [],
    ["Action: click [4]\ntab_focus [2]", "Action: click [4]"],
)
case("later", "click [4]\ngo_back", [], ["click [4]"])
case(
    "later",
    "Thought: a\nAction: Click [4]\nObservation: It opens",
    ["Thought: b\nAction: Click [4]\nExpected result: a new page\nSummary: fine"],
)
case(
    "later",
    "Thought: a\nPage: a dead end\nAction: GoBack",
    ["Thought: b\nPage: nothing of use\nAction: GoBack\n\nThat is all."],
)
case(
    "later", "ACTION: open_tab\nURL: https://a.test", [], ["ACTION: open_tab\nURL: https://b.test"]
)
case(
    "later",
    dumps({"action": {"type": "done"}, "result": "It costs 40 dollars"}),
    [],
    [dumps({"action": {"type": "done"}, "result": "It costs 90 dollars"})],
)
case(
    "later",
    call("apply_coupon", code="X1", plan="basic"),
    [],
    [call("apply_coupon", code="X1", plan="pro")],
)
case(
    "later",
    call("drag", coordinates=[10, 50, 200, 50]),
    [],
    [call("drag", coordinates=[200, 50, 10, 50])],
)
case("later", "pyautogui.moveRel(0, 3)", [], ["pyautogui.moveRel(0, -3)"])
case(
    "later",
    qwen(action="key", keys=["a"]) + "\nThen:\n" + qwen(action="wait"),
    [],
    [qwen(action="key", keys=["b"]) + "\nThen:\n" + qwen(action="wait")],
)
case(
    "later",
    "```python\nclick('1')\n```\n```json\n{\"step\": 1}\n```",
    [],
    ["```python\nclick('2')\n```\n```json\n{\"step\": 1}\n```"],
)
case(
    "later",
    javascript("const a = 1, b = 2;\nconsole.log({a, b});"),
    [],
    [javascript("const b = 1, a = 2;\nconsole.log({a, b});")],
)
case("later", 'Here is the JSON:\n{"price": 4}', ['{"price": 4}'])
case(
    "later",
    "Thought: it is 40.\nAction: finished()",
    ["Thought: So 40 it is.\nAction: finished()"],
    ["Thought: it is 90.\nAction: finished()"],
)
final('It is "Route 66"', ["It is Route 66"])
final("https://a.test/my-page", [], ["https://a.test/my page"])
