"""One script that asks a device what it is, and pure parsers of its answer."""

import re
from collections.abc import Mapping
from dataclasses import replace

from harness.results.records.devices import DeviceFacts
from harness.targets.cores import CPU_FOLDER, parse_clusters

_MARK = "@@tflite-harness "
_BOOT_ID = "/proc/sys/kernel/random/boot_id"
_MACHINE_ID = "/etc/machine-id"
_DEVICE_TREE = "/sys/firmware/devicetree/base"
_ELF_32_BITS = "\x01"


def sections_script(commands: Mapping[str, str]) -> str:
    """Each section is closed by its name, so one that a deadline cut short is missing and not half read."""
    return "".join(f"{{ {command}; }} 2>/dev/null; echo; echo '{_MARK}{name}'\n" for name, command in commands.items())


def parse_sections(text: str) -> dict[str, str]:
    parts = re.split(rf"^{_MARK}(\w+)\r?\n", text, flags=re.MULTILINE)
    return dict(zip(parts[1::2], parts[::2], strict=False))


def files_command(*patterns: str) -> str:
    """Print PATH=first line. The shell's own `read` starts no process, and a denied file is just left out."""
    return f'for f in {" ".join(patterns)}; do read -r v < "$f" && echo "$f=$v"; done'


def parse_files(text: str) -> dict[str, str]:
    return dict(line.split("=", 1) for line in text.splitlines() if "=" in line)


def facts_script(folder_command: str) -> str:
    files = files_command(
        f"{CPU_FOLDER}/present",
        f"{CPU_FOLDER}/possible",
        f"{CPU_FOLDER}/cpu[0-9]*/cpufreq/cpuinfo_max_freq",
        f"{CPU_FOLDER}/cpu[0-9]*/cpu_capacity",
        _BOOT_ID,
        _MACHINE_ID,
    )
    return sections_script(
        {
            "properties": "getprop",
            "machine": "uname -m",
            "kernel": "uname -r",
            "kernel_build": "uname -v",
            "page": "getconf PAGESIZE",
            "cpuinfo": "cat /proc/cpuinfo",
            "board": f"cat {_DEVICE_TREE}/model || cat /sys/class/dmi/id/product_name",
            "compatible": f"cat {_DEVICE_TREE}/compatible",
            # The byte of an ELF header that tells 32 bits from 64.
            "elf_class": "dd if=/bin/sh bs=1 skip=4 count=1",
            "files": files,
            "folder": folder_command,
        }
    )


def parse_properties(text: str) -> dict[str, str]:
    pairs = re.findall(r"^\[([^\]\n]+)\]: \[(.*?)\]\s*$", text, re.MULTILINE | re.DOTALL)
    return {key: value.strip() for key, value in pairs if value.strip() not in ("", "unknown")}


def parse_hardware(cpuinfo: str) -> str | None:
    match = re.search(r"^Hardware\s*:[ \t]*(\S.*?)\s*$", cpuinfo, re.MULTILINE)
    return match[1] if match else None


def parse_boot_id(sections: Mapping[str, str]) -> str | None:
    return parse_files(sections.get("files", "")).get(_BOOT_ID)


def _join(*words: str | None) -> str | None:
    return " ".join(word for word in words if word) or None


def _board_facts(name: str, sections: Mapping[str, str]) -> DeviceFacts:
    def text(section: str) -> str:
        return sections.get(section, "").strip("\0 \r\n")

    machine, model, files = text("machine"), text("board"), parse_files(text("files"))
    if text("elf_class") == _ELF_32_BITS:
        # Raspberry Pi OS runs 32-bit programs on a 64-bit kernel.
        machine = {"aarch64": "armv7l", "x86_64": "i686"}.get(machine, machine)
    # The device tree's list ends in the chip, as in brcm,bcm2711. Every Pi's cpuinfo names the first Pi's.
    chip = text("compatible").rpartition("\0")[2].rpartition(",")[2].upper()
    hardware = None if model.startswith("Raspberry Pi") else parse_hardware(text("cpuinfo"))
    return DeviceFacts(
        name=name,
        system="linux",
        abis=(machine,),
        identity=files.get(_MACHINE_ID),
        model=model or None,
        soc=hardware or chip or None,
        os_version=_join("Linux", text("kernel")),
        os_build=text("kernel_build") or None,
        clusters=parse_clusters(files),
    )


def parse_facts(serial: str, sections: Mapping[str, str]) -> DeviceFacts:
    get = parse_properties(sections.get("properties", "")).get
    files = parse_files(sections.get("files", ""))
    hardware = parse_hardware(sections.get("cpuinfo", ""))
    page = sections.get("page", "").strip()
    page_bytes = int(page) if page.isdecimal() else None
    abis = get("ro.product.cpu.abilist") or get("ro.product.cpu.abi")
    if abis is None:
        return replace(_board_facts(serial, sections), page_bytes=page_bytes)
    maker, model, api_level = get("ro.product.manufacturer"), get("ro.product.model"), get("ro.build.version.sdk", "")
    soc = get("ro.soc.model") and _join(get("ro.soc.manufacturer"), get("ro.soc.model"))
    return DeviceFacts(
        name=serial,
        system="android",
        abis=tuple(abis.split(",")),
        identity=get("ro.serialno") or get("ro.boot.serialno"),
        model=model if maker and model and model.lower().startswith(maker.lower()) else _join(maker, model),
        soc=soc or get("ro.chipname") or get("ro.board.platform") or hardware,
        os_version=_join("Android", get("ro.build.version.release")),
        os_build=get("ro.build.fingerprint"),
        api_level=int(api_level) if api_level.isdecimal() else None,
        emulator="1" in (get("ro.kernel.qemu"), get("ro.boot.qemu"))
        or get("ro.hardware") in ("goldfish", "ranchu", "cutf_cvm", "vbox86"),
        clusters=parse_clusters(files),
        page_bytes=page_bytes,
    )
