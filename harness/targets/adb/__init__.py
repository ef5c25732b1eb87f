"""Devices reached through adb."""
