"""The vendors' built-in tools for computer use, as functions that any other model can call.

A vendor's own models know the tool's arguments. Others need a schema, which follows the vendor's,
so that their calls can be compared with the recorded ones.
"""

from stillframe._core.evidence.datamodel.events import Tool
from stillframe._core.evidence.dialects.payloads import Json

_INTEGER = {"type": "integer"}
_TEXT = {"type": "string"}


def _object(required: str, **properties: Json) -> Json:
    return {"type": "object", "properties": properties, "required": required.split()}


def _list_of(item: Json) -> Json:
    return {"type": "array", "items": item}


def _one_of(words: str) -> Json:
    return {"type": "string", "enum": words.split()}


_OPENAI_ACTION = _object(
    "type",
    type=_one_of("click double_click drag keypress move screenshot scroll type wait"),
    x=_INTEGER,
    y=_INTEGER,
    button=_one_of("left right wheel back forward"),
    text=_TEXT,
    keys=_list_of(_TEXT),
    scroll_x=_INTEGER,
    scroll_y=_INTEGER,
    path=_list_of(_object("x y", x=_INTEGER, y=_INTEGER)),
)
_ANTHROPIC_ACTION = _object(
    "action",
    action=_one_of(
        "screenshot left_click right_click middle_click double_click triple_click mouse_move "
        "left_click_drag left_mouse_down left_mouse_up type key hold_key scroll wait"
    ),
    coordinate=_list_of(_INTEGER),
    start_coordinate=_list_of(_INTEGER),
    text=_TEXT,
    scroll_direction=_one_of("up down left right"),
    scroll_amount=_INTEGER,
    duration={"type": "number"},
)


def as_function(tool: Tool) -> Tool:
    """A function in place of a built-in computer tool. Any other tool is given back."""
    fields = tool.extra or {}
    kind = str(fields.get("type"))
    if kind == "computer":
        parameters = _object("actions", actions=_list_of(_OPENAI_ACTION))
    elif kind == "computer_use_preview":
        parameters = _OPENAI_ACTION
    elif kind.startswith("computer_20"):
        parameters = _ANTHROPIC_ACTION
    else:
        return tool
    width, height = (
        fields.get(f"display_{side}") or fields.get(f"display_{side}_px")
        for side in ("width", "height")
    )
    size = f" It is {width} by {height} pixels." if width and height else ""
    description = f"Use the mouse and keyboard on the screen that the screenshots show.{size}"
    return Tool(name="computer", description=description, parameters=parameters)
