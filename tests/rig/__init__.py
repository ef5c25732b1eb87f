"""Android devices with no phone: a real adb server and real adbd processes, confined to a private loopback."""
