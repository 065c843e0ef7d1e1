"""Requests as real agents send them, cut down to what scoring reads. Written from their sources."""

from stillframe._core.evidence.datamodel.events import Box, Element, Prompt, Tool, Turn
from stillframe._core.evidence.decisions import DecisionContext
from stillframe._core.evidence.decisions.points import Layout


def _context(system, page, layout=None, **fields):
    turns = Turn(role="system", text=system), Turn(role="user", text=page)
    return DecisionContext(Prompt(messages=turns, **fields), layout=layout)


def _object(**defaults):
    """A schema whose properties have these defaults, or none where the value is None."""
    return {
        "type": "object",
        "properties": {
            name: {} if default is None else {"default": default}
            for name, default in defaults.items()
        },
    }


def _tools(**schemas):
    return tuple(Tool(name=name, parameters=schema) for name, schema in schemas.items())


WEBVOYAGER = _context(
    "Action should follow the format:\n- Click [Numerical_Label]\n- ANSWER; [content]",
    "Now given a task: Find a vegetarian lasagna rated 4 stars or more.\n"
    '[0]: <input> "";\t[1]: <button> "";\t[2]: <button> "";\t[5]: "Dinners";\t[6]: "Dinners";'
    '\t[7]: <button> "Save";\t[12]: "Spinach Lasagna"',
)
WEBARENA = _context(
    "`click [id]`, `type [id] [content] [press_enter_after=0|1]`, `stop [answer]`",
    "[164] textbox 'Search' focused: True\n[1234] link 'Orders'\n[1235] link 'Invoices'\n"
    "[1300] button 'View'\n[1310] button 'View'\nOBJECTIVE: What did the last order cost?",
)
BROWSERGYM = _context(
    "noop(wait_ms: float = 1000)\n"
    "fill(bid: str, value: str, enable_autocomplete_menu: bool = False)\n"
    "click(bid: str, button: Literal['left', 'middle', 'right'] = 'left', modifiers: list = [])\n"
    "    Examples:\n        click('b22', button='right')\n"
    "select_option(bid: str, options: str | list[str])\npress(bid: str, key_comb: str)\n"
    "scroll(delta_x: float, delta_y: float)\ndrag_and_drop(from_bid: str, to_bid: str)\n"
    "send_msg_to_user(text: str)\ngoto(url: str)\ntab_focus(index: int)",
    "# Goal: Order a laptop\n[12] button 'Order'\n[13] button 'Cancel'\n[20] textbox 'Name'\n"
    "[21] textbox 'Notes'\n[30] combobox 'Colour'",
)
SMOLAGENTS = _context(
    "def search_item_ctrl_f(text: str, nth_result: int = 1) -> str:\n"
    "def final_answer(answer: any) -> any:",
    "New task:\nFind the total of order 1042.",
)
_BROWSER_USE_ACTIONS = {
    "done": _object(text=None, success=True, files_to_display=[]),
    "search": _object(query=None, engine="duckduckgo"),
    "navigate": _object(url=None, new_tab=False),
    "wait": _object(seconds=3),
    "click": _object(index=None),
    "input": _object(index=None, text=None, clear=True),
    "scroll": _object(down=True, pages=1.0, index=None),
    "search_page": _object(pattern=None, max_results=25),
    "find_elements": {"$ref": "#/$defs/FindElements"},
}
BROWSER_USE = _context(
    "Your input has:\n1. <agent_history>: What you did.\n2. <agent_state>: The request.",
    "<user_request>\nCount the open orders.\n</user_request>\n"
    "|SHADOW(open)|[1]<input name=user />\n[2]<input name=city />\n[3]<button />\n\tSearch\n"
    "[4]<a />\n\tOrders\n[5]<select name=size />",
    schema={
        "$defs": {"FindElements": _object(selector=None, max_results=50)},
        "properties": {
            "action": {
                "items": {
                    "anyOf": [{"properties": {k: v}} for k, v in _BROWSER_USE_ACTIONS.items()]
                }
            }
        },
    },
)
STAGEHAND = _context(
    "Find the element for an action.",
    "instruction: sign in\n[0-3] textbox: Email\n[0-4] textbox: Password\n[0-5] button: Sign in\n"
    "[0-9] select: Country",
)
PLAYWRIGHT_MCP = _context(
    "Use the browser.",
    '- textbox "Email" [ref=e4]\n- textbox "City" [ref=e5]\n- button "Buy" [ref=e7]\n'
    '- button "Buy" [ref=e8]\n- combobox "Size" [ref=e9]\n- link "Help" [ref=e10]',
    tools=_tools(
        browser_click=_object(element=None, ref=None, doubleClick=None, button=None),
        browser_take_screenshot=_object(type="png", fullPage=None),
        browser_console_messages=_object(level="info"),
    ),
)
OWN_TOOLS = _context(
    "Manage the account.",
    "Task: upgrade the account of user 3",
    tools=_tools(list_orders=_object(status=None, limit=20, archived=True)),
)
PLAIN = _context("Act on the page, or answer.", "Task: look up what the shop says")

_SAVE = Element(role="button", name="Save", box=Box(100, 200, 80, 30))
_DELETE = Element(role="button", name="Delete", box=Box(181, 200, 80, 30))
_VIEWPORT = Element(role="viewport", box=Box(0, 0, 1440, 900))
_CANVAS = Element(role="canvas", box=Box(0, 0, 800, 600))
WITH_BOXES = _context("", "Save it.", Layout((_SAVE,), (_VIEWPORT, _SAVE, _DELETE), True))
ONE_BOX = _context("", "Save it.", Layout((_SAVE,), (), True))
ON_CANVAS = _context("", "Draw.", Layout((_CANVAS,), (), True))
NO_BOXES = _context("", "Save it.")
