"""What a device is, and the state that it was in."""

from harness.record import Record


class Cluster(Record):
    cores: tuple[int, ...]
    max_khz: int | None
    capacity: int | None = None  # the scheduler's own measure of a core's speed


class DeviceFacts(Record):
    name: str  # as --device takes it
    system: str  # android, linux, darwin or windows
    abis: tuple[str, ...]  # best first
    identity: str | None = None  # the same over USB and Wi-Fi
    model: str | None = None
    soc: str | None = None
    os_version: str | None = None
    os_build: str | None = None
    api_level: int | None = None
    emulator: bool = False
    clusters: tuple[Cluster, ...] = ()  # slowest first
    page_bytes: int | None = None
    fixed_clocks: bool | None = None  # whether it accepted fixed performance mode; None if it was not asked


class Condition(Record):
    """None is unknown."""

    thermal_status: int | None = None  # Android's scale: 0 is none, 1 light throttling, 6 shutdown
    cpu_celsius: float | None = None
    skin_celsius: float | None = None
    battery_celsius: float | None = None
    battery_percent: int | None = None
    charging: bool | None = None
    battery_saver: bool | None = None
    screen_on: bool | None = None
    throttled: bool | None = None  # a Raspberry Pi's own flag, which heat or a low voltage sets
    under_voltage: bool | None = None
