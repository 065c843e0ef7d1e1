"""Pairs of answers in the shapes of real agents. They are written and labelled by a model.

Each case has a recorded answer, and others that change one thing: in `same` one that does not
matter, and in `different` one that does. Those in `reworded` mean the same in other words, which
rules cannot know: they must not be said to differ.
"""

import json
from typing import NamedTuple

from stillframe._core.evidence.datamodel.events import Response, ToolCall
from stillframe._core.evidence.decisions import DecisionContext, judge, parse_decision
from tests.evidence.decisions import answer_shapes as shapes


class Pair(NamedTuple):
    agent: str
    context: DecisionContext
    recorded: Response
    new: Response
    label: str

    def score(self):
        """True where it is said to agree, False to differ, and None where it is not compared."""
        new, recorded = (parse_decision(it, self.context) for it in (self.new, self.recorded))
        kind = judge(new, recorded, self.context).kind
        return {"agreed": True, "not compared": None}.get(kind, False)


PAIRS: list[Pair] = []


def cases(agent, context, write=lambda answer: answer):
    def to_response(answer):
        answer = write(answer)
        if isinstance(answer, str):
            return Response(text=answer)
        return Response(tool_calls=(answer,)) if isinstance(answer, ToolCall) else answer

    def add(recorded, **others):
        for label, answers in others.items():
            for new in answers:
                PAIRS.append(Pair(agent, context, to_response(recorded), to_response(new), label))

    return add


def call(tool, /, **arguments):
    return ToolCall(name=tool, arguments=arguments)


# fmt: off
case = cases("WebVoyager", shapes.WEBVOYAGER,
             lambda it: it if "Action" in it else f"Thought: I will go on.\n\nAction: {it}")
case("Click [5]",
     same=["Click 5", "Click [5].", "Click [5]\n", "Thought: Not [6].\nClick [6] is wrong.\nAction: Click [5]",
           "Thought: Go on. Action: Click [5]", "**Thought:** Go on.\n**Action:** Click [5]"],
     different=["Click [6]", "Click [55]", "Click [12]", "Wait", "Scroll [5]; down", "ANSWER; 5"])
case("Click [1]", same=["Click [1] "], different=["Click [2]", "Click [0]"])
case("Click [40]", same=["Click 40"], different=["Click [41]"])
case("Type [0]; vegetarian lasagna",
     same=["Type [0]; [vegetarian lasagna]", "Type [0];vegetarian lasagna", "Type 0; vegetarian lasagna"],
     different=["Type [1]; vegetarian lasagna", "Type [0]; vegan lasagna", "Type [0]; vegetarian",
                "Type [0]; vegetarian lasagna; easy", "Click [0]"])
case("Type [0]; x^2-4x+3", same=["Type [0]; [x^2-4x+3]"], different=["Type [0]; x^2+4x+3"])
case("Scroll [WINDOW]; down", same=["Scroll [WINDOW]; [down]", "Scroll WINDOW; down"],
     different=["Scroll [WINDOW]; up", "Scroll [12]; down"])
case("GoBack", same=["Thought: A dead end.\nAction: GoBack"], different=["Google", "Wait"])
case("ANSWER; Spinach Lasagna has 4.6 stars and 1,204 reviews.",
     same=["ANSWER; [Spinach Lasagna has 4.6 stars and 1,204 reviews.]",
           'ANSWER; "Spinach Lasagna" has 4.6 stars and 1204 reviews'],
     different=["ANSWER; Spinach Lasagna has 4.7 stars and 1,204 reviews.",
                "ANSWER; Spinach Lasagna has 4.6 stars and 204 reviews.",
                "ANSWER; Mushroom Lasagna has 4.6 stars and 1,204 reviews.",
                "ANSWER; The answer is a banana", "Click [12]"],
     reworded=["ANSWER; With 1,204 reviews and a 4.6-star rating, Spinach Lasagna fits.",
               "ANSWER; I found Spinach Lasagna (4.6), which is above 4 stars."])
case("ANSWER; The top two are:\n1. Spinach Lasagna\n2. Pesto Rolls",
     same=["ANSWER; The top two are:\n- Spinach Lasagna\n- Pesto Rolls"],
     different=["ANSWER; The top two are:\n1. Spinach Lasagna\n2. Bean Chili"])
case("ANSWER; (x - 2)^2 - 1", same=["ANSWER; (x-2)^2 - 1"],
     different=["ANSWER; (x + 2)^2 - 1", "ANSWER; (x - 2)^3 - 1"])

case = cases("WebArena", shapes.WEBARENA, lambda it: it if "```" in it else
             f"Let's think step-by-step. In summary, the next action I will perform is ```{it}```")
case("click [1234]",
     same=["I could click [1235], but no. So: ```click [1234]```", "```\nclick [1234]\n```", " click [1234] "],
     different=["click [1235]", "hover [1234]", "click [123]", "go_back"])
case("click [1300]", different=["click [1310]"])
case("type [164] [red shoes]", same=["type [164] [red shoes] [1]"],
     different=["type [164] [red shoes] [0]", "type [164] [red shoe]", "type [1234] [red shoes]"])
case("type [164] [size [M]] [0]", different=["type [164] [size [L]] [0]", "type [164] [size [M]] [1]"])
case("scroll [down]", same=["scroll [direction=down]"], different=["scroll [up]"])
case("goto [http://shop.test/orders?page=2]", different=["goto [http://shop.test/orders?page=3]"])
case("press [Control+v]", same=["press [Ctrl+v]"], different=["press [Control+c]"])
case("tab_focus [1]", same=["The other tab has it. ```tab_focus [1]```"], different=["tab_focus [0]", "close_tab"])
case("stop [$279.49]", same=["stop [ $279.49 ]"],
     different=["stop [$279.94]", "stop [N/A]", "stop [€279.49]", "stop []"],
     reworded=["stop [The last order cost $279.49]"])
case("stop [Yes]", same=["stop [yes]"], different=["stop [No]"])

case = cases("BrowserGym", shapes.BROWSERGYM)
case("click('12')",
     same=['click("12")', "click(bid='12')", "click('12', button='left')", "click('12', 'left', [])",
           "<think>\nNot click('13').\n</think>\n<action>\nclick('12')\n</action>",
           "I will order it.\n```python\nclick('12')\n```", "I will order it.\nclick('12')",
           "click('12')  # the Order button"],
     different=["click('13')", "dblclick('12')", "click('12', button='right')", "click('12', 'middle')",
                "click('12', modifiers=['Shift'])", "click('12')\nclick('12')", "hover('12')"])
case("fill('20', 'Ada')",
     same=["fill(value='Ada', bid='20')", "fill('20', value=\"Ada\")", "fill('20', 'Ada', False)"],
     different=["fill('21', 'Ada')", "fill('20', 'ada')", "fill('20', 'Ada', True)", "fill('20', 'Ada\\n')",
                "fill('20', '')"])
case("fill('20', 'Ada')\nclick('12')", same=["fill('20', 'Ada'); click('12')", "fill(\n    '20',\n    'Ada',\n)\n\nclick('12')"],
     different=["click('12')\nfill('20', 'Ada')", "fill('20', 'Ada')", "fill('20', 'Ada')\nclick('13')"])
case("select_option('30', 'Blue')", same=["select_option('30', ['Blue'])", "select_option(bid='30', options='Blue')"],
     different=["select_option('30', 'Black')", "select_option('30', ['Blue', 'Red'])"])
case("scroll(0, 200)", same=["scroll(delta_y=200, delta_x=0)", "scroll(0.0, 200.0)"],
     different=["scroll(0, -200)", "scroll(200, 0)"])
case("noop()", same=["noop(1000)", "noop(wait_ms=1000.0)"], different=["noop(5000)"])
case("drag_and_drop('20', '21')", same=["drag_and_drop(to_bid='21', from_bid='20')"], different=["drag_and_drop('21', '20')"])
case("press('20', 'Enter')", same=["press('20', key_comb='Enter')"], different=["press('20', 'Tab')", "press('21', 'Enter')"])
case("send_msg_to_user('The request number is REQ0010042.')",
     same=['send_msg_to_user(text="The request number is REQ0010042")'],
     different=["send_msg_to_user('The request number is REQ0010043.')",
                "report_infeasible('The request number is REQ0010042.')"])

case = cases("smolagents", shapes.SMOLAGENTS,
             lambda it: it if "Thought" in it else f"Thought: Next.\n<code>\n{it}\n</code>")
case("x = Text('Total').value\nprint(x)",
     same=['x = Text("Total").value\nprint(x)', "total = Text('Total').value\nprint(total)",
           "# Read it.\nx = Text('Total').value\n\nprint( x )",
           "Thought: Read it.\n<code>\nx = Text('Total').value\nprint(x)\n",
           "Thought: Read it.\nCode:\n```py\nx = Text('Total').value\nprint(x)\n```<end_code>"],
     different=["x = Text('Date').value\nprint(x)", "x = Text('Total').value\nprint('x')",
                "x = Text('Total').value", "x = Text('Total').value\nprint(y)",
                "x = Text('Total').exists\nprint(x)", "x = Link('Total').value\nprint(x)"])
case("click(Link('Order 1042'))", same=['click(Link("Order 1042"))'],
     different=["click(Link('Order 1043'))", "click(Button('Order 1042'))", "click(\"Link('Order 1042')\")"])
case("write('ada', into='User')", same=['write("ada", into="User")'],
     different=["write('ada', into='Password')", "write('bob', into='User')", "write('ada')"])
case("click(Button('Edit', to_right_of='Ada', below='Name'))",
     same=["click(Button('Edit', below='Name', to_right_of='Ada'))"],
     different=["click(Button('Edit', to_right_of='Name', below='Ada'))"])
case("for row in find_all(S('.row')):\n    print(row.web_element.text)",
     same=['for item in find_all(S(".row")):\n  print(item.web_element.text)'],
     different=["for row in find_all(S('.cell')):\n    print(row.web_element.text)",
                "for row in find_all(S('.row'))[:3]:\n    print(row.web_element.text)"])
case("if Text('Accept').exists():\n    click('Accept')\nscroll_down(1200)",
     different=["if not Text('Accept').exists():\n    click('Accept')\nscroll_down(1200)",
                "if Text('Accept').exists():\n    click('Accept')\n    scroll_down(1200)"])
case("a = 3\nb = 4\nprint(a - b)", same=["x = 3\ny = 4\nprint(x - y)"], different=["a = 3\nb = 4\nprint(b - a)"])
case("count = count + 1\nprint(count)", different=["total = total + 1\nprint(total)"])
case("search_item_ctrl_f('Total')", same=["search_item_ctrl_f(text='Total', nth_result=1)"],
     different=["search_item_ctrl_f('Total', 2)"])
case("final_answer(total)", same=["final_answer(answer=total)"], different=["final_answer(subtotal)"])
case("final_answer({'total': 41.5, 'paid': True})", same=['final_answer({"paid": True, "total": 41.50})'],
     different=["final_answer({'total': 41.5, 'paid': False})", "final_answer({'total': 14.5, 'paid': True})"])

case = cases("browser-use", shapes.BROWSER_USE, lambda it: it if isinstance(it, str) else json.dumps(
    {"thinking": "Hm.", "memory": "On the list.", "next_goal": "Go on.", "action": it if isinstance(it, list) else [it]}))
case({"input": {"index": 2, "text": "ada"}},
     same=[{"input": {"index": 2, "text": "ada", "clear": True}}, {"input": {"text": "ada", "index": 2}},
           {"input": {"index": 2, "text": "ada"}, "click": None},
           '{"memory": "Step 2 of 9.", "current_plan_item": 2, "plan_update": ["Type"], "action": [{"input": {"index": 2, "text": "ada"}}]}',
           '{"current_state": {"memory": "x"}, "action": [{"input_text": {"index": 2, "text": "ada"}}]}'],
     different=[{"input": {"index": 2, "text": "ada", "clear": False}}, {"input": {"index": 1, "text": "ada"}},
                {"input": {"index": 2, "text": "adam"}}, [{"input": {"index": 2, "text": "ada"}}, {"click": {"index": 3}}]])
case({"scroll": {"down": True}}, same=[{"scroll": {"down": True, "pages": 1}}, {"scroll": {"pages": 1.0, "index": None}}],
     different=[{"scroll": {"down": False}}, {"scroll": {"down": True, "pages": 10}}, {"scroll": {"down": True, "index": 5}}])
case({"navigate": {"url": "https://shop.test/a"}}, same=[{"navigate": {"url": "https://shop.test/a", "new_tab": False}}],
     different=[{"navigate": {"url": "https://shop.test/a", "new_tab": True}}, {"navigate": {"url": "https://shop.test/A"}}])
case({"search": {"query": "open orders"}}, same=[{"search": {"query": "open orders", "engine": "duckduckgo"}}],
     different=[{"search": {"query": "open orders", "engine": "bing"}}])
case({"find_elements": {"selector": "tr"}}, same=[{"find_elements": {"selector": "tr", "max_results": 50}}],
     different=[{"find_elements": {"selector": "tr", "max_results": 25}}, {"find_elements": {"selector": "td"}}])
case({"wait": {}}, same=[{"wait": {"seconds": 3}}], different=[{"wait": {"seconds": 30}}, {"go_back": {}}])
case({"go_back": {}}, same=[{"go_back": {"description": "Back to the list"}}])
case({"select_dropdown": {"index": 5, "text": "Large"}}, different=[{"select_dropdown": {"index": 5, "text": "Small"}}])
case({"evaluate": {"code": "document.querySelectorAll('tr').length"}},
     same=[{"evaluate": {"code": 'document.querySelectorAll("tr").length;'}}],
     different=[{"evaluate": {"code": "document.querySelectorAll('td').length"}}])
case({"done": {"text": "There are 100 orders", "success": True}},
     same=[{"done": {"text": "There are 100 orders."}}, {"done": {"text": "There are **100** orders", "files_to_display": []}}],
     different=[{"done": {"text": "There are 7 orders", "success": True}}, {"done": {"text": "There are 100 orders", "success": False}},
                {"done": {"text": "There are no orders", "success": True}}, {"click": {"index": 4}}],
     reworded=[{"done": {"text": "I counted 100 open orders on the page."}}, {"done": {"text": "100"}}])

def act(element, method, *arguments, description="The field", two_step=False):
    action = {"elementId": element, "description": description, "method": method, "arguments": arguments}
    return json.dumps({"action": action, "twoStep": two_step})

case = cases("Stagehand", shapes.STAGEHAND)
case(act("0-5", "click"), same=[act("0-5", "click", description="The blue button that signs the user in")],
     different=[act("0-4", "click"), act("0-5", "hover"), act("0-5", "doubleClick"), act("0-5", "click", "right"),
                act("0-5", "click", two_step=True), '{"action": null, "twoStep": false}'])
case(act("0-3", "fill", "ada@shop.test"), same=[act("0-3", "fill", "ada@shop.test", description="Email")],
     different=[act("0-3", "fill", "bob@shop.test"), act("0-4", "fill", "ada@shop.test"), act("0-3", "fill")])
case(act("0-9", "selectOptionFromDropdown", "Peru"), same=[act("0-9", "selectOptionFromDropdown", "Peru", description="Country")],
     different=[act("0-9", "selectOptionFromDropdown", "Chile")])
case('{"name": "Ada", "id": 7, "plan": "pro"}', same=['{"id": 7, "plan": "pro", "name": "Ada"}'],
     different=['{"name": "Bob", "id": 7, "plan": "pro"}', '{"name": "Ada", "id": 7, "plan": "free"}'])
case('{"title": "Desk lamp", "description": "A small red lamp"}', different=['{"title": "Desk lamp", "description": "A large blue lamp"}'])
case('{"progress": "All of it was found.", "completed": true}', same=['{"progress": "Nothing more is needed.", "completed": true}'],
     different=['{"progress": "All of it was found.", "completed": false}'])

def form(*values):
    fields = [{"name": name, "type": "textbox", "ref": ref, "value": value} for name, ref, value in values]
    return call("browser_fill_form", fields=fields)

case = cases("Playwright MCP", shapes.PLAYWRIGHT_MCP)
case(call("browser_click", element="Buy button", ref="e7"),
     same=[call("browser_click", element="The first Buy", ref="e7"), call("browser_click", ref="e7", element="Buy", button="left", doubleClick=False),
           Response(text="I will buy it.", tool_calls=(call("browser_click", element="Buy", ref="e7"),))],
     different=[call("browser_click", element="Buy button", ref="e8"), call("browser_click", element="Buy button", ref="e7", doubleClick=True),
                call("browser_click", element="Buy button", ref="e7", modifiers=["Control"]), call("browser_hover", element="Buy button", ref="e7")])
case(call("browser_type", element="City", ref="e5", text="Oslo"), same=[call("browser_type", element="City box", ref="e5", text="Oslo", submit=False)],
     different=[call("browser_type", element="City", ref="e5", text="Oslo", submit=True), call("browser_type", element="City", ref="e5", text="Bergen")])
case(form(("Email", "e4", "a@b.test"), ("City", "e5", "Oslo")), same=[form(("E-mail field", "e4", "a@b.test"), ("Town", "e5", "Oslo"))],
     different=[form(("Email", "e4", "Oslo"), ("City", "e5", "a@b.test")), form(("Email", "e4", "a@b.test"))])
case(call("browser_select_option", element="Size", ref="e9", values=["M"]), different=[call("browser_select_option", element="Size", ref="e9", values=["L"])])
case(call("browser_drag", startElement="Email", startRef="e4", endElement="City", endRef="e5"),
     same=[call("browser_drag", startElement="The first", startRef="e4", endElement="The second", endRef="e5")],
     different=[call("browser_drag", startElement="Email", startRef="e4", endElement="City", endRef="e9")])
case(call("browser_take_screenshot"), same=[call("browser_take_screenshot", type="png")],
     different=[call("browser_take_screenshot", fullPage=True), call("browser_snapshot")])
case(call("browser_tabs", action="select", index=1), different=[call("browser_tabs", action="close", index=1), call("browser_tabs", action="select", index=0)])
case(call("browser_handle_dialog", accept=True), different=[call("browser_handle_dialog", accept=False)])
case(call("browser_evaluate", function="() => document.querySelector('.price').textContent"),
     same=[call("browser_evaluate", function='()=>document.querySelector(".price").textContent')],
     different=[call("browser_evaluate", function="() => document.querySelector('.title').textContent")])
case(call("browser_run_code", code="async (page) => { await page.getByRole('button', { name: 'Buy', exact: true }).click(); return page.title(); }"),
     same=[call("browser_run_code", code='async page => {\n  // Buy it.\n  await page.getByRole("button", {exact: true, name: `Buy`}).click()\n  return page.title()\n}')],
     different=[call("browser_run_code", code="async (page) => { await page.getByRole('button', { name: 'Buy', exact: true }).click(); return page.url(); }")])

case = cases("Playwright code", shapes.PLAIN, lambda it: f"Next:\n```javascript\n{it}\n```")
case("await page.getByLabel('Email').fill('a@b.test');\nawait page.click('#go', { force: true, timeout: 500 });",
     same=['await page.getByLabel("Email").fill("a@b.test")\nawait page.click("#go", {timeout: 500, force: true})',
           "// Sign in.\nawait page\n  .getByLabel('Email')\n  .fill('a@b.test');\nawait page.click('#go', { force: true, timeout: 500, });"],
     different=["await page.getByLabel('Name').fill('a@b.test');\nawait page.click('#go', { force: true, timeout: 500 });",
                "await page.getByLabel('Email').fill('a@b.test');\nawait page.click('#go', { force: false, timeout: 500 });",
                "await page.getByLabel('Email').fill('a@b.test');\nawait popup.click('#go', { force: true, timeout: 500 });",
                "await page.getByLabel('Email').fill('a@b.test');"])
case("const rows = await page.locator('tr').count();\nconsole.log(`${rows} rows`);",
     same=['let n = await page.locator("tr").count()\nconsole.log(`${n} rows`)'],
     different=["const rows = await page.locator('td').count();\nconsole.log(`${rows} rows`);",
                "const rows = await page.locator('tr').count();\nconsole.log(`${rows + 1} rows`);",
                "const rows = page.locator('tr').count();\nconsole.log(`${rows} rows`);"])
case("console.log((a + b) * c)", different=["console.log(a + b * c)"])
case("await page.locator('li').nth(2).click()", same=['await page.locator("li").nth(2).click();'],
     different=["await page.locator('li').nth(3).click()", "await page.locator('li').nth(2).dblclick()"])

def claude(action, **arguments):
    return call("computer", action=action, **arguments)

case = cases("Anthropic computer use", shapes.WITH_BOXES)
case(claude("left_click", coordinate=[175, 215]),
     same=[claude("left_click", coordinate=[178, 215]), claude("left_click", coordinate=[105, 225])],
     different=[claude("left_click", coordinate=[184, 215]), claude("left_click", coordinate=[175, 235]),
                claude("right_click", coordinate=[175, 215]), claude("double_click", coordinate=[175, 215]),
                claude("left_click", coordinate=[175, 215], text="shift"), claude("screenshot")])
case(claude("left_click", coordinate=[179, 215]), different=[claude("left_click", coordinate=[182, 215])])
case(claude("key", text="ctrl+s"), same=[claude("key", text="Ctrl+S")], different=[claude("key", text="ctrl+shift+s"), claude("type", text="ctrl+s")])
case(claude("type", text="Save it"), different=[claude("type", text="save it"), claude("type", text="Save  it")])
case = cases("Anthropic computer use", shapes.NO_BOXES)
case(claude("scroll", coordinate=[640, 400], scroll_direction="down", scroll_amount=5),
     same=[claude("scroll", scroll_amount=5, scroll_direction="down", coordinate=[642, 403])],
     different=[claude("scroll", coordinate=[640, 400], scroll_direction="up", scroll_amount=5)])
case(claude("left_click_drag", start_coordinate=[10, 20], coordinate=[300, 20]),
     same=[claude("left_click_drag", coordinate=[301, 21], start_coordinate=[11, 20])],
     different=[claude("left_click_drag", start_coordinate=[300, 20], coordinate=[10, 20])])

def openai(kind, **arguments):
    return call("computer", type=kind, **arguments)

case = cases("OpenAI computer use", shapes.ONE_BOX)
case(openai("click", button="left", x=175, y=215), same=[openai("click", button="left", x=120, y=210), openai("click", x=175, y=215, keys=None)],
     different=[openai("click", button="left", x=184, y=215), openai("click", button="right", x=175, y=215),
                openai("double_click", x=175, y=215), openai("move", x=175, y=215), openai("click", button="left", x=215, y=175)])
case(openai("keypress", keys=["CTRL", "A"]), same=[openai("keypress", keys=["ctrl", "a"])], different=[openai("keypress", keys=["CTRL", "C"])])
case(openai("wait"), different=[openai("screenshot")])
case = cases("OpenAI computer use", shapes.ON_CANVAS)
case(openai("click", button="left", x=50, y=50), same=[openai("click", button="left", x=52, y=51)], different=[openai("click", button="left", x=400, y=300)])
case(openai("drag", path=[{"x": 1, "y": 5}, {"x": 90, "y": 5}]), same=[openai("drag", path=[{"x": 2, "y": 5}, {"y": 6, "x": 90}])],
     different=[openai("drag", path=[{"x": 1, "y": 5}, {"x": 190, "y": 5}])])
case(openai("scroll", x=400, y=300, scroll_x=0, scroll_y=600), different=[openai("scroll", x=400, y=300, scroll_x=0, scroll_y=-600)])

case = cases("Gemini computer use", shapes.WITH_BOXES)
case(call("click_at", x=97, y=239),
     same=[call("click_at", y=245, x=120), call("click_at", x=97, y=239, safety_decision={"decision": "require_confirmation", "explanation": "It saves."})],
     different=[call("click_at", x=130, y=239), call("hover_at", x=97, y=239)])
case = cases("Gemini computer use", shapes.NO_BOXES)
case(call("type_text_at", x=500, y=80, text="lamps", press_enter=True),
     same=[call("type_text_at", x=503, y=81, text="lamps", press_enter=True, clear_before_typing=True)],
     different=[call("type_text_at", x=500, y=80, text="lamps", press_enter=False), call("type_text_at", x=500, y=180, text="lamps", press_enter=True),
                call("type_text_at", x=500, y=80, text="lamps", press_enter=True, clear_before_typing=False)])
case(call("scroll_document", direction="down"), different=[call("scroll_document", direction="up")])

case = cases("UI-TARS", shapes.NO_BOXES, lambda it: f"Thought: 下一步。\nAction: {it}")
case("click(start_box='<|box_start|>(235,512)<|box_end|>')",
     same=["click(start_box='(235,512)')", 'click(start_box="<|box_start|>(237, 510)<|box_end|>")'],
     different=["click(start_box='(235,560)')", "left_double(start_box='(235,512)')", "right_single(start_box='(235,512)')"])
case("click(point='<point>200 300</point>')", same=["click(point='<point>203 300</point>')"], different=["click(point='<point>209 300</point>')"])
case("click(start_box='[0.20, 0.30, 0.22, 0.32]')", different=["click(start_box='[0.60, 0.30, 0.62, 0.32]')"])
case("type(content='lamps\\n')", same=['type(content="lamps\\n")'], different=["type(content='lamps')", "type(content='desks\\n')"])
case("hotkey(key='ctrl c')", different=["hotkey(key='ctrl v')"])
case("scroll(point='<point>500 500</point>', direction='down')", same=["scroll(direction='down', point='<point>500 500</point>')"],
     different=["scroll(point='<point>500 500</point>', direction='up')"])
case("finished(content='价格是 45 元')", different=["finished(content='价格是 54 元')", "call_user()"])

case = cases("own tools", shapes.OWN_TOOLS)
case(call("update_user", id=3, name="Ada", plan="pro"), same=[call("update_user", plan="pro", name="Ada", id="3")],
     different=[call("update_user", id=3, name="Bob", plan="pro"), call("update_user", id=3, name="Ada", plan="team"), call("update_user", id=4, name="Ada", plan="pro")])
case(call("cancel_order", id=9, reason="damaged"), different=[call("cancel_order", id=9, reason="late")])
case(call("list_orders", status="open"), same=[call("list_orders", status="open", limit=20, archived=True)],
     different=[call("list_orders", status="open", archived=False), call("list_orders", status="open", limit=2)])
case(call("multiply", x=6, y=7), different=[call("multiply", x=6, y=8)])
case(call("remove", selector="li", index=2), different=[call("remove", selector="tr", index=2), call("remove", selector="li", index=3)])
case(call("Bash", command="agent-browser open https://shop.test && agent-browser click @e3 && agent-browser snapshot -i", description="Open it"),
     same=[call("Bash", command="agent-browser open https://shop.test && agent-browser click @e3 && agent-browser snapshot -i", description="Look at the shop")],
     different=[call("Bash", command="agent-browser open https://shop.test && agent-browser click @e4 && agent-browser snapshot -i", description="Open it")])
case("Thought: I need it.\nAction: lookup\nAction Input: order 9", same=["Thought: Look.\nAction: lookup\nAction Input:  order 9\n"],
     different=["Thought: I need it.\nAction: lookup\nAction Input: order 8"])

case = cases("answers in prose", shapes.PLAIN)
case("The order was shipped on 3 May.",
     same=["The order was shipped on May 3rd.", "the order was shipped on the 3rd of May", "The order was **shipped** on 3 May!"],
     different=["The order was cancelled on 9 June.", "The order was shipped on 4 May.", "The order was shipped on 3 March.",
                "The order was not shipped on 3 May.", "The order wasn't shipped on 3 May.", "The order was cancelled on 3 May."],
     reworded=["It left the warehouse on May 3.", "On 3 May 2024 they shipped the order."])
case("The cheapest room costs $1,250.00 for three nights at Hotel Lindqvist.",
     same=["The cheapest room costs $1250 for 3 nights at Hotel Lindqvist.", "The cheapest room costs 1,250 USD for three nights at Hotel Lindqvist."],
     different=["The cheapest room costs $125.00 for three nights at Hotel Lindqvist.", "The cheapest room costs £1,250.00 for three nights at Hotel Lindqvist.",
                "The cheapest room costs $1,250.00 for two nights at Hotel Lindqvist.", "The cheapest room costs $1,250.00 for three nights at Hotel Okafor.",
                "Hotel Lindqvist has the best price, which is $980 for three nights.", "I could not find any room for those dates, sorry."],
     reworded=["Hotel Lindqvist is cheapest: $1,250 in all.", "Three nights at the Lindqvist come to $1,250, with no cheaper room on offer."])
case("Yes, the lamp is in stock and can be delivered.",
     same=["Yes - the lamp is in stock, and can be delivered"],
     different=["No, the lamp is in stock and cannot be delivered.", "Yes, the lamp is not in stock and can be delivered."],
     reworded=["The lamp is not sold out, and they deliver it."])
case("The item is currently available from this seller.", different=["The item is currently unavailable from this seller."])
case("The flight goes from Dublin to Athens every Tuesday.",
     different=["The flight goes from Athens to Dublin every Tuesday.", "The flight goes from Dublin to Athens every Thursday."],
     reworded=["There is a Dublin to Athens flight each Tue."])
case("The temperature there today is -5 degrees at noon.", different=["The temperature there today is 5 degrees at noon."])
case("The latest version that they list is 3.10 of the library.", different=["The latest version that they list is 3.1 of the library."])
case("The trip takes about 90 minutes in the present traffic.", different=["The trip takes about 90 hours in the present traffic."],
     reworded=["The trip takes about 1.5 hours in the present traffic."])
case("Your confirmation code for the booking is aB3xQ9, as shown.", different=["Your confirmation code for the booking is Ab3Xq9, as shown."])
case("The final score on the quiz is 6 out of 6.", different=["The final score on the quiz is 5 out of 6."], reworded=["I got all 6 questions right."])
case("The event is on 2024-05-03 in the main hall.", same=["The event is on May 3, 2024 in the main hall."],
     different=["The event is on 2024-03-05 in the main hall.", "The event is on 2023-05-03 in the main hall."])
case("Paris", same=["Paris.", "**Paris**", "The answer is Paris."], different=["London", "The answer is a banana"], reworded=["The capital is Paris, of course."])
case("42", same=["Answer: 42"], different=["24", "4.2", "-42"])

# These were added after reading more logs.
case = cases("WebVoyager", shapes.WEBVOYAGER, lambda it: f"Thought: I will go on.\nAction: {it}")
case("Click [7]", same=["Click [7] (the Save button)", "Click [7]\n\nThat should save it."],
     different=["Click [7]\nClick [12]", "Click [5] (the Save button)"])
case = cases("own tools", shapes.OWN_TOOLS)
case("There are 100 orders. To count them yourself:\n```python\nlen(orders)\n```",
     different=["There are 7 orders. To count them yourself:\n```python\nlen(orders)\n```"])
case('User 3 now has the plan, and it costs $9: {"ok": true}', different=['User 3 now has the plan, and it costs $90: {"ok": true}'])
case = cases("answers in prose", shapes.PLAIN)
case("The menu has 2 items:\nSelect all\nQuit", different=["The menu has 3 items:\nSelect all\nQuit"])
case = cases("own JSON", shapes.WEBARENA)
case('{"outlook": "This should list them.", "action": "click", "target": "1234"}',
     same=['{"outlook": "The orders are behind this link.", "action": "click", "target": "1234"}'],
     different=['{"outlook": "This should list them.", "action": "click", "target": "1235"}'])
# fmt: on
