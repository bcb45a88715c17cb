// Runs the tests in the machine's own Chromium. `test_console` in ops/lib/console.sh sets the variables.

import { defineConfig } from '@playwright/test';

export default defineConfig({
  fullyParallel: true,
  forbidOnly: true,
  workers: 2,
  reporter: 'list',
  // Tests wait on conditions, so these cost nothing unless the machine is busy or a test fails.
  timeout: 180_000,
  expect: { timeout: 45_000 },
  use: {
    viewport: { width: 1280, height: 900 },
    timezoneId: 'America/New_York',
    screenshot: 'only-on-failure',
    launchOptions: {
      executablePath: process.env.WEIR_TEST_CHROMIUM,
      args: ['--disable-gpu', '--disable-quic'],
    },
  },
});
