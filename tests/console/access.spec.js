// Signing in, and what a tenant sees afterwards.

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
  probe,
  table,
  test,
} from './fixtures.js';

const adminToken = 'an-admin-token-for-the-tests';
test.use({ adminToken });

async function signIn(page, token) {
  await page.getByLabel('Token').fill(token);
  await page.keyboard.press('Enter');
}

async function tenant(weir, entity) {
  await weir.apply(`policies.${entity} = { allow = ["read"], select.entity = "${entity}" }`);
  return (await weir.call('tokens', { name: `${entity}-kiosk`, policies: [entity] })).token;
}

test('a wrong token is refused, and the right one leads to the page that was asked for', async ({ page }) => {
  await open(page, 'status');
  await signIn(page, 'not-the-token');
  await expect(page.getByRole('alert')).toContainText('This token is refused');
  await signIn(page, adminToken);
  await expect(page.getByRole('heading', { level: 1 })).toHaveText('Status');
  await button(page, 'API').click();
  await expect(page.getByRole('dialog')).toContainText('$WEIR_TOKEN');
  await expect(page.getByRole('dialog')).not.toContainText(adminToken);
  await page.keyboard.press('Escape');
  await page.getByRole('button', { name: 'Sign out' }).click();
  await expect(page.getByLabel('Token')).toBeVisible();
  expect(await page.evaluate(() => JSON.stringify([localStorage, sessionStorage]))).not.toContain(adminToken);
});

test('a tenant sees one building, and nothing that is for admins', async ({ page, weir }) => {
  await campus(weir);
  await weir.apply(LEAK);
  await expect.poll(async () => (await weir.call('episodes')).episodes.length).toBe(1);
  await open(page, '');
  await signIn(page, await tenant(weir, 'gym'));
  await expect(page.getByRole('region', { name: 'temp in rooms' }).locator('strong')).toHaveText('16°C');
  await expect(page.getByText('All clear')).toBeVisible();
  await expect(page.getByRole('navigation', { name: 'Main' }).getByRole('link')).toHaveText([
    'Overview',
    'Explore',
    'Alerts',
    'Datasets',
    'SQL',
  ]);

  const views = {
    explore: 'gym',
    alerts: 'All clear',
    datasets: 'Room sensors',
    'datasets/rooms': 'temp',
    'sql?q=SELECT DISTINCT building FROM rooms': 'gym',
    sources: 'For admins',
    'chart?dataset=rooms': 'gym',
  };
  for (const [view, text] of Object.entries(views)) {
    await open(page, view);
    await expect(page.getByRole('main')).toContainText(text);
    await expect(page.getByRole('main')).not.toContainText('library');
  }
  await expect(table(page, 'Figures').getByRole('row')).toHaveCount(2);
  await probe(page, 'End', 'Enter');
  await expect(page.getByRole('dialog')).toContainText('Only admins can see the raw message');
  await page.keyboard.press('Escape');
  await button(page, 'Download').click();
  const file = await downloaded(page, () => button(page, 'CSV').click());
  expect(file).toContain('gym');
  expect(file).not.toContain('library');
});

test('a tenant sees their own leak, until their token is revoked', async ({ page, weir, faults }) => {
  await campus(weir);
  await weir.apply(LEAK);
  await open(page, 'alerts');
  await signIn(page, await tenant(weir, 'library'));
  await link(page, 'leak: library').click();
  await link(page, 'Open the series').click();
  await expect(cells(page, 'Figures', 'library').first()).toBeVisible();
  await weir.call('tokens/library-kiosk', undefined, 'DELETE');
  await expect(page.getByText('You have been signed out')).toBeVisible();
  await expectRefusal(faults, /status of 401/);
});

test('a visitor without a token reads what is public, with its files', async ({ page, weir }) => {
  await campus(weir);
  await weir.apply(
    'datasets.rooms.visibility = "public"\ndatasets.water = { title = "Meters", visibility = "listed" }',
  );
  await weir.call('datasets/rooms/attachments/plan.txt', 'First floor', 'PUT');
  await open(page, '');
  await expect(page.locator('.tile h2')).toHaveText(['temp']);
  await open(page, 'explore');
  await expect(page.getByRole('list', { name: 'Results' })).toContainText('Meters');
  await open(page, 'datasets/water');
  await expect(page.getByText('but not its readings')).toBeVisible();
  await open(page, 'datasets/rooms');
  expect(await downloaded(page, () => button(page, 'plan.txt').click())).toBe('First floor');
  await expect(button(page, 'Attach a file')).toHaveCount(0);
});
