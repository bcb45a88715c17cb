// Exploring, SQL and attachments, and what holds for every page: it fits a phone, and works by keyboard.

import {
  LEAK,
  button,
  campus,
  cells,
  downloaded,
  expect,
  expectRefusal,
  link,
  open,
  settled,
  table,
  test,
} from './fixtures.js';

const VIEWS = [
  '',
  'explore',
  'alerts',
  'rules',
  'datasets',
  'sql',
  'import',
  'sources',
  'status',
  'sign-in',
  'chart',
  'nowhere',
];

/** Presses Tab until the focus is on `target`. */
async function tabTo(page, target) {
  await target.waitFor();
  for (let presses = 0; presses < 80; presses++) {
    if (await target.evaluate((element) => element === document.activeElement)) return;
    await page.keyboard.press('Tab');
  }
  throw new Error(`Tab does not reach ${target}`);
}

test('every page fits a phone in the dark, empty and full', async ({ page, weir }) => {
  await page.setViewportSize({ width: 360, height: 740 });
  await page.emulateMedia({ colorScheme: 'dark' });
  async function tour(views) {
    for (const view of views) {
      await open(page, view);
      await expect(page.getByRole('heading', { level: 1 }), view).not.toHaveText('This view cannot be shown');
      await expect(page.getByRole('alert'), view).toHaveCount(0);
      expect(await page.evaluate(() => document.documentElement.scrollWidth), view).toBe(360);
    }
  }
  await tour(VIEWS);
  await campus(weir);
  await weir.apply(`${LEAK}\nsources.meter = { dataset = "water", time = "at", fields.total = "litres" }`);
  const charts = ['line', 'bars', 'heat', 'balance'].map((show) => `chart?dataset=water&show=${show}`);
  await tour([...VIEWS.slice(0, 9), ...charts, 'datasets/water', 'sources/meter', 'rules/leak']);
  await button(page, 'Menu').click();
  await link(page, 'Alerts').first().click();
  await expect(table(page, 'Rules')).toBeVisible();
});

test('the keyboard alone leads from the first page to a raw message', async ({ page, weir }) => {
  await campus(weir);
  await open(page, '');
  await tabTo(page, link(page, 'Explore'));
  await page.keyboard.press('Enter');
  await expect(page.getByRole('heading', { name: 'Explore' })).toBeFocused();
  await tabTo(page, page.getByRole('searchbox'));
  await page.keyboard.type('libary temp');
  await expect(page).toHaveURL(/q=libary\+temp/);
  await tabTo(page, page.getByRole('link', { name: /^temp · library/ }));
  await page.keyboard.press('Enter');
  await tabTo(page, link(page, '7d'));
  await page.keyboard.press('Enter');
  await expect(link(page, '7d')).toHaveAttribute('aria-current', 'true');
  await expect(link(page, '7d')).toBeFocused();
  await tabTo(page, page.locator('#chart'));
  for (const key of ['End', 'ArrowLeft', 'Enter']) await page.keyboard.press(key);
  await expect(page.getByRole('dialog').locator('pre').first()).toContainText(
    'rooms,building=library temp=20',
  );
  await page.keyboard.press('Escape');
  await expect(page.locator('#chart')).toBeFocused();
});

test('facets, the map and the tree each narrow down to series', async ({ page, weir }) => {
  await campus(weir);
  await weir.write(['buoys,id=b1,lat=53.27,lon=-9.07 depth=4', 'vans,id=v1 lat=53.271,lon=-9.05']);
  await open(page, 'explore');
  const results = page.getByRole('list', { name: 'Results' }).locator('b');
  await page.getByRole('checkbox', { name: 'Series' }).check();
  await page.getByRole('checkbox', { name: /^water/ }).check();
  await page.reload();
  await expect
    .poll(async () => (await results.allTextContents()).sort())
    .toEqual(['total · gym', 'total · library']);

  const map = page.getByRole('region', { name: 'Map' });
  await expect(map.getByRole('link')).toHaveText(['gym', 'library', 'b1', 'v1']);
  await button(map, 'Zoom in').click();
  await button(map, 'Zoom in').click();
  await expect(map.getByRole('link')).toHaveText(['library']);
  await button(map, 'Search this area').click();
  await expect(results).toHaveText(['total · library']);

  await link(page.getByRole('region', { name: 'Sites and buildings' }), 'gym').click();
  await expect(cells(page, 'Figures', 'gym').nth(1)).toHaveText('16 °C');
  await link(page, 'total').click();
  await expect(cells(page, 'Figures', 'gym').nth(1)).toHaveText('1,800 L');
});

test('SQL has a schema, a table, a chart and an export, and says what is wrong', async ({
  page,
  weir,
  faults,
}) => {
  await campus(weir);
  await open(page, 'sql');
  await button(page, 'Run').click();
  await expect(table(page, 'Answer')).toContainText('library');
  await button(page, 'Chart').click();
  await expect(page.locator('figcaption').getByRole('button')).toHaveCount(2);

  const statement = page.getByLabel('Statement');
  await statement.fill('SELECT building, max(');
  await button(page, 'temp').click();
  await page.keyboard.type(') AS peak FROM rooms GROUP BY 1 ORDER BY 1');
  await page.keyboard.press('Control+Enter');
  await expect(page.locator('.bars')).toHaveText('gym16library20');
  await button(page, 'Table').click();
  await page.reload();
  await expect(cells(page, 'Answer', 'gym')).toHaveText(['gym', '16']);
  await button(page, 'Download').click();
  expect(await downloaded(page, () => button(page, 'CSV').click())).toBe(
    'building,peak\ngym,16.0\nlibrary,20.0\n',
  );

  await statement.fill('SELECT heat FROM rooms');
  await button(page, 'Run').click();
  await expect(page.getByRole('alert')).toContainText('heat');
  await expectRefusal(faults, /status of 400.*\/sql$/);
});

test('a dataset’s page has its metadata, and keeps and removes a file', async ({ page, weir }) => {
  await weir.apply('datasets.levels = { title = "River levels", licence = "CC-BY-4.0" }');
  await weir.write('levels depth=1.5');
  await open(page, 'datasets');
  await page.getByRole('link', { name: 'River levels' }).click();
  await settled(page);
  await expect(page.getByRole('region', { name: 'About' })).toContainText('CC-BY-4.0');
  expect(await downloaded(page, () => button(page, 'DCAT').click())).toContain('River levels');
  const [chooser] = await Promise.all([
    page.waitForEvent('filechooser'),
    button(page, 'Attach a file').press('Enter'),
  ]);
  await chooser.setFiles({ name: 'notes.txt', mimeType: 'text/plain', buffer: Buffer.from('Calibrated.') });
  expect(await downloaded(page, () => button(page, 'notes.txt').click())).toBe('Calibrated.');
  await button(page, 'Remove notes.txt').click();
  await button(page, 'Remove').click();
  await expect(table(page, 'Attachments')).toHaveCount(0);
  expect((await weir.call('datasets/levels/attachments')).attachments).toEqual([]);
});

test('the chosen theme outlasts a reload', async ({ page }) => {
  await open(page, '');
  const ground = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  const light = await ground();
  await button(page, 'Light or dark').click();
  await page.reload();
  await settled(page);
  expect(await ground()).not.toBe(light);
});
