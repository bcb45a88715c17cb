// Episodes from the first page to their end, and rules tried on history.

import { HOUR, LEAK, button, campus, cells, expect, link, now, open, table, test } from './fixtures.js';

test('a leak appears on the open overview, and is acknowledged and resolved', async ({ page, weir }) => {
  await campus(weir);
  await open(page, '');
  await expect(page.getByText('All clear')).toBeVisible();
  await weir.apply(LEAK);
  await expect(page.getByRole('region', { name: 'Needs attention' })).toContainText(
    /library.*It had no quiet hour/,
  );
  await link(page, 'Look into it').click();
  await expect(page.getByRole('heading', { level: 1 })).toHaveText('leak: library');
  await expect(page.locator('figcaption')).toContainText('Episode');

  await page.getByLabel('Note').fill('Plumber called');
  await button(page, 'Acknowledge').click();
  await expect(page.getByRole('region', { name: 'History' })).toContainText(/Acknowledged.*Plumber called/);
  await button(page, 'Resolve').click();
  await expect(page.getByRole('region', { name: 'History' })).toContainText('Resolved');
  expect((await weir.call('episodes')).episodes).toMatchObject([
    { state: 'resolved', tags: { building: 'library' } },
  ]);

  await open(page, 'alerts');
  await expect(page.getByText('All clear')).toBeVisible();
  await link(page, 'Over').click();
  await expect(cells(page, 'Episodes', 'library').first()).toHaveText('Resolved');
});

test('a new rule is backtested without being stored, and then saved', async ({ page, weir }) => {
  await campus(weir);
  await open(page, 'alerts');
  await link(page, 'New rule').click();
  await page.getByLabel('Name').fill('cold');
  await page.getByLabel('Looks for').selectOption('threshold');
  await page.getByLabel('Dataset').selectOption('rooms');
  await page.getByLabel('Judged every').fill('1h');
  await page.getByLabel('Or below').fill('10');
  await button(page, 'Run the backtest').click();
  await expect(page.getByText('would have raised 0 episodes over 2 series')).toBeVisible();
  await page.getByLabel('Or below').fill('18');
  await button(page, 'Run the backtest').click();
  await expect(table(page, 'Episodes found').getByRole('button')).toHaveText(['gym']);
  await expect(page.locator('figcaption')).toContainText('Limit');
  expect((await weir.call('alerts')).alerts).toEqual([]);

  await button(page, 'Save the rule').click();
  await expect(page).toHaveURL(/#\/rules\/cold$/);
  expect(await weir.call('alerts/cold')).toMatchObject({
    rule: 'threshold',
    below: 18,
    select: { dataset: 'rooms' },
  });
});

test('a rule that cannot judge a meter says so', async ({ page, weir }) => {
  await weir.apply('datasets.water.fields.total = { kind = "counter", unit = "L" }');
  await weir.write(
    Array.from({ length: 12 }, (_, step) => `water total=${step * 500} ${now() - (11 - step) * 4 * HOUR}`),
  );
  await weir.apply(LEAK);
  await open(page, 'alerts');
  await expect(table(page, 'Rules')).toContainText('It cannot judge 1 series');
  await open(page, 'rules/leak?from=now-7d');
  await expect(page.getByRole('region', { name: 'Backtest' })).toContainText('It cannot judge 1 series');
});

test.describe('the demo', () => {
  test.use({ command: 'demo' });

  test('opens on a live page that shows its leak', async ({ page, weir }) => {
    await expect.poll(() => weir.log, { timeout: 150_000 }).toContain('A simulated campus is running');
    await open(page, '');
    const attention = page.getByRole('region', { name: 'Needs attention' });
    await expect(attention).toContainText(/library.*Loss per day/);
    await expect(attention.locator('canvas')).toBeVisible();
    const figures = page.locator('.tile .stat');
    await expect(figures).toHaveCount(7);
    const before = await figures.allTextContents();
    await expect.poll(() => figures.allTextContents()).not.toEqual(before);
  });
});
