// What the chart page draws, and that it stays true as readings arrive.

import { execFileSync } from 'node:child_process';
import {
  HOUR,
  NEW_YEAR,
  button,
  cells,
  downloaded,
  expect,
  expectRefusal,
  link,
  now,
  open,
  probe,
  settled,
  test,
} from './fixtures.js';

/** Whether anything coloured is drawn at this share of the chart's width. Axes and grid are grey. */
function inked(page, share) {
  return page.locator('#chart canvas').evaluate((canvas, share) => {
    const { offsetLeft, offsetTop, clientWidth, clientHeight } =
      canvas.parentElement.querySelector('.u-over');
    const { data } = canvas
      .getContext('2d')
      .getImageData(offsetLeft + clientWidth * share, offsetTop, 1, clientHeight);
    return data.some((red, index) => index % 4 === 0 && data[index + 3] > 100 && data[index + 2] - red > 60);
  }, share);
}

test('a chart follows new, corrected and deleted readings by subscription', async ({ page, weir }) => {
  const time = now() - 60;
  await weir.write(`rooms,room=lab temp=20 ${time}`);
  const asked = [];
  page.on('request', (request) => asked.push(new URL(request.url()).pathname));
  await open(page, 'chart?dataset=rooms&from=now-1h');
  const [latest, lowest] = [1, 2].map((column) => cells(page, 'Figures', 'lab').nth(column));
  await expect(latest).toHaveText('20');

  await weir.write(`rooms,room=lab temp=23.5 ${time + 30}`);
  await expect(latest).toHaveText('23.5');
  await expect(await probe(page, 'End')).toContainText('23.5');
  await weir.write(`rooms,room=lab temp=18 ${time}`);
  await expect(lowest).toHaveText('18');
  await weir.write(`rooms,room=hall temp=11 ${time}`);
  await expect(cells(page, 'Figures', 'hall').nth(1)).toHaveText('11');
  const [from, to] = [time + 30, time + 31].map((second) => new Date(second * 1000).toISOString());
  await weir.call('jobs', { kind: 'delete', dataset: 'rooms', from, to });
  await expect(latest).toHaveText('18');
  expect(asked).toContain('/api/v1/subscribe');
  expect(asked).not.toContain('/api/v1/series');
});

test('a chart says when the server is gone, and goes on when it is back', async ({ page, weir, faults }) => {
  await weir.write(`rooms temp=20 ${now() - 60}`);
  await open(page, 'chart?dataset=rooms');
  await weir.stop();
  await expect(page.getByText('This page is not updating')).toBeVisible();
  await expect(page.getByText('Live', { exact: true })).toBeHidden();
  await weir.start(new URL(weir.url).host);
  await weir.write(`rooms temp=25 ${now()}`);
  await expect(cells(page, 'Figures', 'temp').nth(1)).toHaveText('25');
  await expect(page.getByText('This page is not updating')).toBeHidden();
  await expectRefusal(faults, /net::ERR_.*\/subscribe/);
});

test('years of readings keep their peak and their gap, and zoom in to seconds', async ({ page, weir }) => {
  const start = NEW_YEAR - 730 * 24 * HOUR;
  const steps = Array.from({ length: 730 * 8 }, (_, step) => step).filter(
    (step) => step < 2700 || step > 3100,
  );
  const spike = start + 1000 * 3 * HOUR + 7;
  await weir.write([
    ...steps.map((step) => `river level=${10 + (step % 5)} ${start + step * 3 * HOUR}`),
    `river level=99 ${spike}`,
  ]);
  await open(page, 'chart?dataset=river');
  await expect(cells(page, 'Figures', 'level').nth(3)).toHaveText('99');
  await expect
    .poll(async () => [await inked(page, 0.3), await inked(page, 0.5), await inked(page, 0.7)])
    .toEqual([true, false, true]);

  const box = await page.locator('#chart .u-over').boundingBox();
  await page.mouse.move(box.x + box.width * 0.1, box.y + 50);
  await page.mouse.down();
  await page.mouse.move(box.x + box.width * 0.25, box.y + 50, { steps: 3 });
  await page.mouse.up();
  await expect(page).toHaveURL(/from=2024-03.*to=2024-0[67]/);
  await settled(page);
  await expect(page.getByRole('dialog')).toHaveCount(0);

  const around = [-600, 600].map((seconds) => new Date((spike + seconds) * 1000).toISOString());
  await open(page, `chart?dataset=river&from=${around[0]}&to=${around[1]}`);
  for (let turn = 0; turn < 5; turn++) {
    const before = page.url();
    await probe(page, 'End', '+');
    await expect(page).not.toHaveURL(before);
    await settled(page);
  }
  const range = new URLSearchParams(page.url().split('?')[1]);
  expect(Date.parse(range.get('to')) - Date.parse(range.get('from'))).toBeLessThan(7000);
  await expect(cells(page, 'Figures', 'level').nth(2)).toHaveText('99');
  await expect(page.locator('#chart')).toBeFocused();
});

test('a reading shows in the site’s zone and a chosen unit, and a click finds its raw message', async ({
  page,
  weir,
}) => {
  await weir.apply(`
    datasets.rooms = { timezone = "Asia/Tokyo", fields.temp.unit = "°C" }
    sources.probe = { dataset = "rooms", time = "at", fields.temp = "t", quality = "status" }
  `);
  const messages = [
    '{"at":"2026-01-01T00:00:00.000000123Z","t":20,"firmware":"b7"}',
    '{"at":"2026-01-01T00:10:00Z","t":-999,"status":"bad"}',
    '{"at":"2026-01-01T00:20:00Z","t":25,"status":"estimated"}',
  ];
  for (const message of messages) await weir.call('sources/probe/messages', message);
  await open(page, 'chart?dataset=rooms');
  await expect(await probe(page, 'End')).toContainText('Estimated');
  await expect(await probe(page, 'ArrowLeft')).toContainText('Bad reading: -999');
  await expect(cells(page, 'Figures', 'temp').nth(2)).toHaveText('20 °C');

  await page.getByLabel('Unit').selectOption('°F');
  await expect(cells(page, 'Figures', 'temp').nth(2)).toHaveText('68 °F');
  await page.reload();
  await expect(await probe(page, 'Home')).toContainText(/1 Jan 2026, 09:00:00.*68 °F/);
  const dot = await page.locator('#chart .dot').boundingBox();
  await page.mouse.click(dot.x + dot.width / 2, dot.y + dot.height / 2);
  await expect(page.getByRole('dialog').locator('pre').first()).toHaveText(messages[0]);
});

test('a meter has flagged bars, a heat map and a balance, each with its download and call', async ({
  page,
  weir,
}) => {
  await weir.apply(`
    datasets.water.fields.total = { kind = "counter", unit = "m3" }
    entities.main.type = "meter"
    entities.cafe = { type = "meter", submeter_of = "main" }
    points.main = { dataset = "water", tags.meter = "m1", entity = "main" }
    points.cafe = { dataset = "water", tags.meter = "m2", entity = "cafe" }
  `);
  const hours = Array.from({ length: 49 }, (_, hour) => hour);
  // The main register drops out once on the second day.
  await weir.write(
    hours.flatMap((hour) => [
      `water,meter=m1 total=${hour === 30 ? 0 : 500 + hour * 2} ${NEW_YEAR + hour * HOUR}`,
      `water,meter=m2 total=${hour / 2} ${NEW_YEAR + hour * HOUR}`,
    ]),
  );
  await open(page, 'chart?point=main&from=2026-01-01&to=2026-01-03&every=1d');
  await expect(cells(page, 'Figures', 'm1').nth(1)).toHaveText('96 m³');
  await expect(await probe(page, 'Home')).toHaveText(/48 m³$/);
  await expect(await probe(page, 'End')).toHaveText(/48 m³Glitch$/);
  await expect(page.getByText('Estimated, flagged or incomplete')).toBeVisible();

  await button(page, 'Download').click();
  const file = await downloaded(page, () => button(page, 'CSV').click());
  expect(file).toContain('2026-01-02T00:00:00Z,water,total,m1,m3,48.0,1.0,glitch');
  await button(page, 'API').click();
  const command = await page.getByRole('dialog').locator('pre').first().textContent();
  const answer = execFileSync('bash', ['-c', `${command} --silent --noproxy '*'`]);
  expect(JSON.parse(answer).series[0].consumption).toEqual([48, 48]);
  await page.keyboard.press('Escape');

  await link(page, 'Balance').click();
  await expect(cells(page, 'Figures', 'Sub-meters').nth(1)).toHaveText('24 m³');
  await expect(cells(page, 'Figures', 'Unaccounted').nth(1)).toHaveText('72 m³');

  await link(page, 'Heat map').click();
  await page.locator('#chart .cells svg').waitFor();
  for (const key of ['End', 'Home', 'ArrowRight', ...Array(6).fill('ArrowDown')])
    await page.locator('#chart').press(key);
  await expect(page.locator('.readout')).toHaveText(/2 Jan 2026, 06:00: 2 m³ \(Glitch\)/);
});

test.describe('on a touch screen', () => {
  test.use({ hasTouch: true });

  test('dates are entered on the site’s clock, and a bar is read by one tap and opened by a second', async ({
    page,
    weir,
  }) => {
    await weir.apply(
      'datasets.water = { timezone = "Europe/Paris", fields.total = { kind = "counter", unit = "L" } }',
    );
    // The clocks go forward in the night to 29 March, which has 23 hours.
    const start = Date.parse('2026-03-27T00:00:00Z') / 1000;
    await weir.write(Array.from({ length: 120 }, (_, hour) => `water total=${hour} ${start + hour * HOUR}`));
    await open(page, 'chart?dataset=water&every=1d');
    await button(page, 'Dates…').tap();
    await page.getByLabel('From', { exact: true }).fill('2026-03-28T00:00');
    await page.getByLabel('To', { exact: true }).fill('2026-03-31T00:00');
    await button(page, 'Show').tap();
    await expect(cells(page, 'Figures', 'total').nth(1)).toHaveText('71 L');

    const before = page.url();
    await page.locator('#chart .u-over').tap();
    await expect(page.locator('#chart .tip')).toContainText(/29 Mar 2026, 00:00.*23 L/);
    expect(page.url()).toBe(before);
    await page.locator('#chart .u-over').tap();
    await expect(cells(page, 'Figures', 'total').nth(1)).toHaveText('23 L');
  });
});
