"""Pages that have nothing to do with books, for a task to start from."""

from stillframe.experiments.sites.templates import render_link, render_page

_TOPICS = {
    "Tide tables": "High water is at 06:12 and 18:37.",
    "Wind": "South-west, force 4, easing by evening.",
    "Rainfall": "Showers until noon, 3 mm in all.",
    "Sea state": "Slight inside the breakwater, moderate beyond it.",
    "Visibility": "Good, but poor in showers.",
    "Week ahead": "Unsettled until Thursday, then dry.",
    "Gale warnings": "None is in force.",
    "Sunrise and sunset": "The sun rises at 06:48 and sets at 19:21.",
    "Ferry notices": "All sailings are running to time.",
    "Moorings": "Visitors may use the north pontoon.",
    "Lifeboat station": "The crew trains on Tuesday evenings.",
}
_PATHS = {topic: "/weather/" + topic.lower().replace(" ", "-") for topic in _TOPICS}


def _render_weather_page(heading: str, content: str) -> str:
    return render_page(heading, f"<main><h1>{heading}</h1>{content}</main>")


def _render_home() -> str:
    topics = "".join(f"<li>{render_link(path, topic)}</li>" for topic, path in _PATHS.items())
    return _render_weather_page(
        "Harbour weather",
        "<p>Showers this morning, brighter later. 14 °C, with a moderate breeze.</p>"
        f"<h2>Forecasts and notices</h2><ul>{topics}</ul>"
        f"<h2>For a wet day</h2><p>{render_link('/', 'Dog-Ear Books')}</p>",
    )


def _render_topic(topic: str) -> str:
    home_link = render_link("/weather", "Harbour weather")
    return _render_weather_page(topic, f"<p>{_TOPICS[topic]}</p>{home_link}")


WEATHER_PAGES = {
    "/weather": _render_home(),
    **{path: _render_topic(topic) for topic, path in _PATHS.items()},
}
