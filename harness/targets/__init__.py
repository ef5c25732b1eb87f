"""Where runners run: this machine and adb devices."""
