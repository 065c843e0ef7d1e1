"""The machine: its model and CPU, its battery and temperature, on Linux, macOS and Termux."""

import os
import platform
import re
import subprocess
from pathlib import Path

from stillframe._core.evidence.base import jsontext
from stillframe._core.evidence.datamodel.provenance import Provenance, Telemetry


def command_output(*command: str) -> str:
    """What a command prints, or an empty string if it is absent, fails or hangs."""
    try:
        process = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, timeout=5, check=True
        )
    except (OSError, subprocess.SubprocessError):
        return ""
    return process.stdout.decode(errors="replace").strip()


def describe(root: Path = Path("/")) -> Provenance:
    """The machine's model, platform and CPU. `root` is where /sys and /proc are."""
    model = (
        command_output("getprop", "ro.product.model")
        or _read_text(root / "sys/devices/virtual/dmi/id/product_name")
        or _read_text(root / "proc/device-tree/model")
        or command_output("sysctl", "-n", "hw.model")
    )
    cpu = (
        _first_group(r"^(?:model name|Hardware)\s*: (.+)", _read_text(root / "proc/cpuinfo"))
        or command_output("getprop", "ro.soc.model")
        or command_output("sysctl", "-n", "machdep.cpu.brand_string")
    )
    return Provenance(
        device=model or None,
        platform=f"{platform.system()} {platform.release()} {platform.machine()}",
        cpu=cpu or None,
        cores=os.cpu_count(),
    )


def read_telemetry(root: Path = Path("/")) -> Telemetry:
    return _read_termux() or _read_macos() or _read_linux(root / "sys/class")


def _read_termux() -> Telemetry | None:
    status = jsontext.try_loads(command_output("termux-battery-status"))
    if not isinstance(status, dict):
        return None
    return Telemetry(
        battery=_to_number(status.get("percentage")),
        temperature=_to_number(status.get("temperature")),
    )


def _read_macos() -> Telemetry | None:
    power = command_output("pmset", "-g", "batt")
    if not power:
        return None
    battery = command_output("ioreg", "-r", "-n", "AppleSmartBattery")
    return Telemetry(
        battery=_to_number(_first_group(r"(\d+)%;", power)),
        temperature=_to_number(_first_group(r'^[\s|]*"Temperature" = (\d+)', battery), 100),
    )


def _read_linux(devices: Path) -> Telemetry:
    levels = [
        _to_number(_read_text(supply / "capacity"))
        for supply in sorted(devices.glob("power_supply/*"))
        # A wireless mouse has a battery too, whose scope is Device.
        if _read_text(supply / "type") == "Battery" and _read_text(supply / "scope") != "Device"
    ]
    zones = devices.glob("thermal/thermal_zone*/temp")
    temperatures = [_to_number(_read_text(zone), 1000) for zone in zones]
    return Telemetry(
        battery=levels[0] if levels else None,
        temperature=max(filter(None, temperatures), default=None),
    )


def _read_text(path: Path) -> str:
    try:
        return path.read_text(errors="replace").strip("\0 \n")
    except OSError:
        return ""


def _to_number(value: object, divisor: float = 1) -> float | None:
    try:
        return float(str(value)) / divisor
    except ValueError:
        return None


def _first_group(pattern: str, text: str) -> str:
    match = re.search(pattern, text, re.MULTILINE)
    return match[1] if match else ""
