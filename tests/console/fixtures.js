// Gives each test a real Weir of its own, and a page that fails the test if it logs an error, throws, breaks
// the content security policy or asks another host for anything.

import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtemp, readFile, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { test as base, expect } from '@playwright/test';

export { expect };
export const HOUR = 3600;
/** Midnight UTC on 1 January 2026, in seconds. */
export const NEW_YEAR = 1767225600;
export const now = () => Math.floor(Date.now() / 1000);

class Weir {
  log = '';

  constructor(command, folder, token, root) {
    Object.assign(this, { command, folder, token, root });
  }

  async start(address = '127.0.0.1:0') {
    if (!process.env.WEIR_BINARY) throw new Error('set WEIR_BINARY to the weir program');
    const own = Object.entries(process.env).filter(([name]) => !name.startsWith('WEIR_'));
    const env = { ...Object.fromEntries(own), ...(this.token && { WEIR_ADMIN_TOKEN: this.token }) };
    const data = this.command === 'serve' ? ['--data', this.folder] : [];
    const roots = this.root ? ['--source-root', this.root] : [];
    const flags = [...data, ...roots, '--listen', address, '--pg-listen', 'off'];
    this.process = spawn(process.env.WEIR_BINARY, [this.command, ...flags], {
      env,
      stdio: ['ignore', 'pipe', 'pipe'],
    });
    this.ended = once(this.process, 'exit');
    this.url = await new Promise((resolve, reject) => {
      for (const input of [this.process.stdout, this.process.stderr]) {
        createInterface({ input }).on('line', (line) => {
          this.log += `${line}\n`;
          const [url] = /http:\/\/127\.0\.0\.1:\d+/.exec(line) ?? [];
          if (url) resolve(url);
        });
      }
      this.ended.then(() => reject(new Error(`weir ended:\n${this.log}`)), reject);
    });
  }

  async stop() {
    // The demo removes its own folder, if it is given the chance.
    this.process.kill(this.command === 'demo' ? 'SIGINT' : 'SIGKILL');
    await this.ended;
  }

  async call(path, body, method = body === undefined ? 'GET' : 'POST') {
    const headers = this.token ? { authorization: `Bearer ${this.token}` } : {};
    const text = typeof body === 'object' ? JSON.stringify(body) : body;
    const response = await fetch(new URL(path, `${this.url}/api/v1/`), { method, body: text, headers });
    if (!response.ok) throw new Error(`${path}: ${await response.text()}`);
    return response.status === 204 ? null : response.json();
  }

  apply = (definitions) => this.call('apply', definitions);
  /** Line protocol, with times in seconds. */
  write = (lines) => this.call('/write?precision=s', [lines].flat().join('\n'));
  values = async (query) => (await this.call(`series?${query}`)).series.flatMap((series) => series.value);
}

export const test = base.extend({
  command: ['serve', { option: true }],
  adminToken: [null, { option: true }],
  /** Whether the server may read files from a folder, which is `weir.root`. */
  sourceRoot: [false, { option: true }],

  weir: async ({ command, adminToken, sourceRoot }, use) => {
    const root = sourceRoot ? await mkdtemp(join(tmpdir(), 'weir-root-')) : null;
    const weir = new Weir(command, await mkdtemp(join(tmpdir(), 'weir-console-')), adminToken, root);
    await weir.start();
    await use(weir);
    await weir.stop();
    await rm(weir.folder, { recursive: true });
    if (root) await rm(root, { recursive: true });
  },

  baseURL: ({ weir }, use) => use(weir.url),

  /** What the browser complained of. A test that provokes a refusal takes it out with `expectRefusal`. */
  // eslint-disable-next-line no-empty-pattern -- Playwright reads a fixture's needs from this pattern.
  faults: ({}, use) => use([]),

  page: async ({ page, weir, faults }, use) => {
    page.on(
      'console',
      (message) => message.type() === 'error' && faults.push(`${message.text()} ${message.location().url}`),
    );
    page.on('pageerror', (error) => faults.push(error.stack ?? error.message));
    page.on(
      'request',
      (request) =>
        request
          .url()
          .replace(/^blob:/, '')
          .startsWith(weir.url) || faults.push(`asked for ${request.url()}`),
    );
    await page.addInitScript(() =>
      addEventListener('securitypolicyviolation', (event) =>
        console.error(`violated ${event.violatedDirective}`),
      ),
    );
    await use(page);
    expect(faults).toEqual([]);
    // The server stops next, which a page still open would complain of.
    await page.close();
  },
});

/** Chromium itself logs each refused request, whatever the page does about it. */
export async function expectRefusal(faults, pattern) {
  await expect.poll(() => faults.some((fault) => pattern.test(fault))).toBe(true);
  faults.splice(0, faults.length, ...faults.filter((fault) => !pattern.test(fault)));
}

/** Waits until the page that was asked for has taken the last one's place. */
export async function settled(page) {
  await page.evaluate(() => new Promise(requestAnimationFrame));
  await expect(page.locator('main:not([aria-busy]) h1')).toBeVisible();
}

export async function open(page, view) {
  await page.goto(`/#/${view}`);
  await settled(page);
}

export const link = (page, name) => page.getByRole('link', { name, exact: true });
export const button = (page, name) => page.getByRole('button', { name, exact: true });
export const table = (page, name) => page.getByRole('table', { name, exact: true });
export const cells = (page, name, row) =>
  table(page, name).getByRole('row').filter({ hasText: row }).getByRole('cell');

/** Presses keys on the page's chart, and gives its tooltip. */
export async function probe(page, ...keys) {
  await page.locator('#chart canvas').waitFor();
  for (const key of keys) await page.locator('#chart').press(key);
  return page.locator('#chart .tip');
}

/** The text of the file that an action downloads. */
export async function downloaded(page, action) {
  const [file] = await Promise.all([page.waitForEvent('download'), action()]);
  return readFile(await file.path(), 'utf8');
}

export async function dropFile(page, name, content) {
  const dataTransfer = await page.evaluateHandle(
    ([name, base64]) => {
      const transfer = new DataTransfer();
      transfer.items.add(new File([Uint8Array.from(atob(base64), (letter) => letter.charCodeAt(0))], name));
      return transfer;
    },
    [name, Buffer.from(content).toString('base64')],
  );
  await page.locator('.drop').dispatchEvent('drop', { dataTransfer });
}

/**
 * Two buildings on a campus, each with a water meter and a room, and a day and a half of readings up to now.
 */
export async function campus(weir) {
  await weir.apply(`
    datasets.water = { title = "Water meters", fields.total = { kind = "counter", unit = "L" } }
    datasets.rooms = { title = "Room sensors", fields.temp.unit = "°C" }
    entities.campus.type = "site"
    entities.library = { type = "building", part_of = "campus", location = { lat = 53.279, lon = -9.061 } }
    entities.gym = { type = "building", part_of = "campus", location = { lat = 53.285, lon = -9.052 } }
    points.library-water = { dataset = "water", tags.building = "library", entity = "library" }
    points.library-air = { dataset = "rooms", tags.building = "library", entity = "library" }
    points.gym-water = { dataset = "water", tags.building = "gym", entity = "gym" }
    points.gym-air = { dataset = "rooms", tags.building = "gym", entity = "gym" }
  `);
  const start = now() - 36 * HOUR;
  const lines = Array.from({ length: 73 }, (_, step) => {
    const time = start + (step * HOUR) / 2;
    // The library's water never stops. The gym's runs for one hour in six.
    return [
      `water,building=library total=${step * 50} ${time}`,
      `water,building=gym total=${Math.floor(step / 12) * 300} ${time}`,
      `rooms,building=library temp=20 ${time}`,
      `rooms,building=gym temp=16 ${time}`,
    ];
  });
  await weir.write(lines.flat());
}

export const LEAK =
  'alerts.leak = { rule = "continuous_flow", select = { dataset = "water", field = "total" } }';
