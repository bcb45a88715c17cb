// Seeing what a source does, and mending what it did.

import { button, cells, expect, link, open, table, test } from './fixtures.js';

test('a rule is edited, its repair previewed and applied, and then rolled back', async ({ page, weir }) => {
  await weir.apply('sources.meter = { dataset = "water", time = "at", fields.total = { unit = "L" } }');
  await weir.call('sources/meter/messages', [
    { at: '2026-01-01T00:00:00Z', total: 41 },
    { at: '2026-01-02T00:00:00Z', total: 43 },
    { at: 'teatime', total: 44 },
  ]);
  await open(page, 'sources');
  await expect(cells(page, 'Sources', 'into water')).toContainText(['meter', 'Running', '–', '', '2', '1']);
  await link(page, 'meter').click();
  await page.getByLabel('Scale of total').fill('10');
  await expect(table(page, 'Rejects')).toContainText('teatime');

  await button(page, 'Preview the repair').click();
  await expect(cells(page, 'Changes by field', 'total')).toHaveText([
    'total',
    '2',
    '0',
    '0',
    '84 L',
    '840 L',
  ]);
  expect(await weir.values('dataset=water')).toEqual([41, 43]);
  expect((await weir.call('sources/meter')).fields.total.scale).toBeUndefined();

  await button(page, 'Apply the repair').click();
  await expect(page.getByText('The repair is applied: 2 readings changed')).toBeVisible();
  expect(await weir.values('dataset=water')).toEqual([410, 430]);

  await button(page, 'Roll back the last repair').click();
  await button(page, 'Roll back').click();
  await expect(page.getByText('is rolled back')).toBeVisible();
  await expect(page.getByLabel('Scale of total')).toHaveValue('');
  expect(await weir.values('dataset=water')).toEqual([41, 43]);
});

test('a preview is withdrawn when the rules change again, and broken JSON is refused', async ({
  page,
  weir,
}) => {
  await weir.apply('sources.meter = { dataset = "water", time = "at", fields.total = { unit = "L" } }');
  await weir.call('sources/meter/messages', { at: '2026-01-01T00:00:00Z', total: 41 });
  await open(page, 'sources/meter');
  await button(page, 'Preview the repair').click();
  await expect(button(page, 'Apply the repair')).toBeVisible();
  await page.getByText('All settings, as JSON').click();
  await page.getByLabel('Definition as JSON').fill('{"dataset": ');
  await expect(button(page, 'Apply the repair')).toHaveCount(0);
  await expect(page.getByRole('alert')).toContainText('not valid JSON');
  await page
    .getByLabel('Definition as JSON')
    .fill('{"dataset": "water", "time": "at", "fields": {"litres": {"from": "total"}}}');
  await expect(page.getByLabel('Path of litres')).toHaveValue('total');
});

test('the status page shows readings move from the speed layer to the batch layer', async ({
  page,
  weir,
}) => {
  await open(page, 'status');
  const [hot, sealed] = ['Speed layer', 'Batch layer'].map((name) =>
    page.getByRole('region', { name }).locator('strong'),
  );
  await weir.write('rooms a=1,b=2,c=3');
  await expect(hot).toHaveText('3');
  await expect(sealed).toHaveText('0');
  await button(page, 'Seal now').click();
  await expect(sealed).toHaveText('3');
  await expect(hot).toHaveText('0');
});
