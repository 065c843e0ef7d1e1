"""The machine: what it is, and its battery and temperature, on Linux, macOS and Termux."""

import os
import platform
import re
import subprocess
from contextlib import suppress
from pathlib import Path

from stillframe._core.evidence.base import jsontext
from stillframe._core.evidence.datamodel.provenance import Provenance, Telemetry


def output_of(*command: str) -> str:
    """What a command prints, or nothing if it is absent, fails or hangs."""
    try:
        done = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, timeout=5, check=True
        )
    except (OSError, subprocess.SubprocessError):
        return ""
    return done.stdout.decode(errors="replace").strip()


def _text(path: Path) -> str:
    with suppress(OSError):
        return path.read_text(errors="replace").strip("\0 \n")
    return ""


def _number(text: object, scale: float = 1) -> float | None:
    with suppress(ValueError):
        return float(str(text)) / scale
    return None


def _found(pattern: str, text: str) -> str:
    match = re.search(pattern, text, re.MULTILINE)
    return match[1] if match else ""


def describe(root: Path = Path("/")) -> Provenance:
    device = (
        output_of("getprop", "ro.product.model")
        or _text(root / "sys/devices/virtual/dmi/id/product_name")
        or _text(root / "proc/device-tree/model")
        or output_of("sysctl", "-n", "hw.model")
    )
    cpu = (
        _found(r"^(?:model name|Hardware)\s*: (.+)", _text(root / "proc/cpuinfo"))
        or output_of("getprop", "ro.soc.model")
        or output_of("sysctl", "-n", "machdep.cpu.brand_string")
    )
    return Provenance(
        device=device or None,
        platform=f"{platform.system()} {platform.release()} {platform.machine()}",
        cpu=cpu or None,
        cores=os.cpu_count(),
    )


def telemetry(root: Path = Path("/")) -> Telemetry:
    return _termux() or _macos() or _linux(root / "sys/class")


def _termux() -> Telemetry | None:
    status = jsontext.try_loads(output_of("termux-battery-status"))
    if not isinstance(status, dict):
        return None
    return Telemetry(
        battery=_number(status.get("percentage")), temperature=_number(status.get("temperature"))
    )


def _macos() -> Telemetry | None:
    if not (power := output_of("pmset", "-g", "batt")):
        return None
    battery = output_of("ioreg", "-r", "-n", "AppleSmartBattery")
    return Telemetry(
        battery=_number(_found(r"(\d+)%;", power)),
        temperature=_number(_found(r'^[\s|]*"Temperature" = (\d+)', battery), 100),
    )


def _linux(devices: Path) -> Telemetry:
    levels = [
        _number(_text(supply / "capacity"))
        for supply in sorted(devices.glob("power_supply/*"))
        # A wireless mouse has a battery too, whose scope is Device.
        if _text(supply / "type") == "Battery" and _text(supply / "scope") != "Device"
    ]
    zones = (_number(_text(path), 1000) for path in devices.glob("thermal/thermal_zone*/temp"))
    return Telemetry(
        battery=next(iter(levels), None), temperature=max(filter(None, zones), default=None)
    )
