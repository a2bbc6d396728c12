"""Native Android and iOS apps, through Appium."""
