// Asks Weir's WMS for a layer's times and pictures. An image element could not send the token.

import { ApiError, send, xmlText } from './api.js';

/** @param {Params} params @param {AbortSignal} signal */
const request = (params, signal) =>
  send({ path: 'wms', params: { service: 'WMS', version: '1.3.0', ...params } }, signal);

/** A layer's times, in order. Files need not be evenly spaced, so the first and the last do not tell them.
 * @param {string} layer @param {AbortSignal} signal */
export async function timesOf(layer, signal) {
  const capabilities = await (await request({ request: 'GetCapabilities' }, signal)).text();
  const own = capabilities.split(/<Layer\b/).find((part) => xmlText(part, 'Name') === layer);
  const listed = xmlText(own ?? '', 'Dimension', 'name="time"');
  return listed ? listed.split(',').map(Date.parse) : [];
}

/** A picture in degrees, and the values at the ends of its colours, unless the layer has none.
 * @param {Params} choices @param {Box} box @param {number} width @param {number} height
 * @param {AbortSignal} signal */
export async function picture(choices, box, width, height, signal) {
  const frame = { crs: 'CRS:84', bbox: box.join(','), width, height };
  const response = await request(
    { request: 'GetMap', format: 'image/png', transparent: 'TRUE', ...frame, ...choices },
    signal,
  );
  if (response.headers.get('content-type') !== 'image/png') {
    const reason = xmlText(await response.text(), 'ServiceException');
    throw new ApiError(response.status, reason ?? 'The server sent no picture.');
  }
  const ends = response.headers.get('x-weir-range')?.split(',').map(Number);
  const image = await createImageBitmap(await response.blob());
  signal.throwIfAborted();
  return { image, range: ends?.every(Number.isFinite) ? ends : null };
}
