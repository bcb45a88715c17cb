// Users' text stays text on every page, under a policy that allows no inline script and no HTML from strings.

import { execFileSync } from 'node:child_process';
import {
  HOUR,
  button,
  cells,
  downloaded,
  dropFile,
  expect,
  link,
  now,
  open,
  probe,
  table,
  test,
} from './fixtures.js';

const MARKUP = `<img src=x onerror=alert(1)><marquee>'&"#?/%`;

test('the page is served under a strict content security policy', async ({ page }) => {
  const policy = (await page.goto('/')).headers()['content-security-policy'];
  for (const rule of ["default-src 'none'", "script-src 'self'", "require-trusted-types-for 'script'"])
    expect(policy.split('; ')).toContain(rule);
  expect(policy).not.toContain('unsafe');
});

test('markup in tags, titles, messages and file names stays text', async ({ page, weir }) => {
  await weir.apply({
    datasets: { rooms: { title: MARKUP, description: MARKUP, keywords: [MARKUP] } },
    sources: { probe: { dataset: 'rooms', time: { from: 'at', format: 'epoch_s' }, tags: { room: 'room' } } },
    entities: { hall: { title: MARKUP, location: { lat: 1, lon: 2 } } },
    alerts: {
      hot: { rule: 'threshold', title: MARKUP, above: 30, select: { dataset: 'rooms', field: 'temp' } },
    },
  });
  const times = Array.from({ length: 20 }, (_, step) => now() - HOUR / 3 + step * 60);
  await weir.call('sources/probe/messages', [
    ...times.flatMap((at) => [
      { at, room: MARKUP, temp: 35, state: MARKUP },
      { at, room: 'plain', temp: 20 },
    ]),
    { at: MARKUP, temp: 1 },
  ]);
  async function shownAsText(where = page.getByRole('main')) {
    await expect(where).toContainText(MARKUP);
    await expect(page.locator('marquee, img[src="x"]')).toHaveCount(0);
  }

  for (const view of [
    '',
    'explore',
    'datasets',
    'datasets/rooms',
    'chart?dataset=rooms&field=state',
    'sql?q=SELECT DISTINCT room FROM rooms',
  ]) {
    await open(page, view);
    await shownAsText();
  }
  await open(page, 'sources/probe');
  await expect(table(page, 'Rejects')).toContainText('<img src=x onerror=alert(1)><marquee>');
  await open(page, 'alerts');
  await shownAsText(table(page, 'Episodes'));
  await table(page, 'Episodes').getByRole('link').click();
  await page.getByLabel('Note').fill(MARKUP);
  await button(page, 'Acknowledge').click();
  await shownAsText(page.getByRole('region', { name: 'History' }));

  // The tag goes through the address, the subscription and a shell, and still selects its series.
  await link(page, 'Open the series').click();
  await expect(cells(page, 'Figures', MARKUP).nth(1)).toHaveText('35');
  await shownAsText(await probe(page, 'End'));
  await probe(page, 'Enter');
  await expect(page.getByRole('dialog')).toContainText('Raw message');
  await shownAsText(page.getByRole('dialog'));
  await open(page, `sql?q=${encodeURIComponent(`SELECT '${MARKUP.replaceAll("'", "''")} $(id)'`)}`);
  await button(page, 'API').click();
  const command = await page.getByRole('dialog').locator('pre').first().textContent();
  expect(JSON.parse(execFileSync('bash', ['-c', `${command} --silent --noproxy '*'`])).rows).toEqual([
    [`${MARKUP} $(id)`],
  ]);

  await open(page, 'import');
  await dropFile(page, `${MARKUP}.csv`, 'time,<marquee>\n2026-01-01T00:00:00Z,1\n2026-01-01T01:00:00Z,2\n');
  await expect(table(page, 'Columns')).toContainText('<marquee>');
  await shownAsText();

  await open(page, 'datasets/rooms');
  const name = '<marquee> 100%.html';
  await page
    .locator('input[type=file]')
    .setInputFiles({ name, mimeType: 'text/html', buffer: Buffer.from(MARKUP) });
  expect(await downloaded(page, () => button(page, name).click())).toBe(MARKUP);
  await shownAsText();
});
