// Requests to Weir's public API, with the token that the user signed in with.

const TOKEN = 'weir.token';

export class ApiError extends Error {
  /** @param {number} status 0 if there was no answer. @param {string} message */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

export const token = () => sessionStorage.getItem(TOKEN) ?? localStorage.getItem(TOKEN);

/** @param {string | null} secret @param {boolean} [lasting] Whether it outlives the tab. */
export function keepToken(secret, lasting = false) {
  sessionStorage.removeItem(TOKEN);
  localStorage.removeItem(TOKEN);
  if (secret) (lasting ? localStorage : sessionStorage).setItem(TOKEN, secret);
}

/** @param {Params} [params] */
export function search(params = {}) {
  if (params instanceof URLSearchParams || Array.isArray(params)) return new URLSearchParams(params);
  const pairs = Object.entries(params).flatMap(([name, given]) =>
    [given ?? []].flat().map((value) => [name, String(value)]),
  );
  return new URLSearchParams(pairs);
}

/**
 * A copy of `params` in which `changes` replace what they name.
 * @param {Params} params
 * @param {Params} changes
 */
export function amend(params, changes) {
  const [result, added] = [search(params), search(changes)];
  const plain = !(changes instanceof URLSearchParams || Array.isArray(changes));
  for (const name of plain ? Object.keys(changes) : added.keys()) result.delete(name);
  for (const [name, value] of added) result.append(name, value);
  return result;
}

/**
 * A template tag for paths, which escapes each name.
 * @param {TemplateStringsArray} parts
 * @param {unknown[]} names
 */
export function path(parts, ...names) {
  return String.raw({ raw: parts }, ...names.map((name) => encodeURIComponent(String(name))));
}

/** @param {string} base @param {Params} [params] */
export function withQuery(base, params) {
  const query = search(params).toString();
  return query ? `${base}?${query}` : base;
}

/** @param {Call} call A path that starts with a slash is outside /api/v1. */
export const url = (call) =>
  withQuery(call.path.startsWith('/') ? call.path : `/api/v1/${call.path}`, call.params);

/** @param {Call} call */
export const method = (call) => call.method ?? (call.body === undefined ? 'GET' : 'POST');

const unreachable = () => new ApiError(0, 'Weir does not answer. Check that it is running, and the network.');

/** @type {Record<string, string>} */
const ESCAPED = { lt: '<', gt: '>', amp: '&', quot: '"', apos: "'" };

/** The text of the first such element in XML that Weir wrote. The content security policy bars DOMParser.
 * @param {string} xml @param {string} element @param {string} [attribute] One that it must have. */
export function xmlText(xml, element, attribute = '') {
  const found = new RegExp(`<${element}\\b[^>]*${attribute}[^>]*>([^<]*)`).exec(xml);
  return found?.[1].replace(/&(lt|gt|amp|quot|apos);/g, (_, name) => ESCAPED[name]);
}

/** @param {number} status @param {string} body */
function refusal(status, body) {
  if (status === 401) dispatchEvent(new Event('weir-refused'));
  try {
    return new ApiError(status, JSON.parse(body).error);
  } catch {
    const reason = xmlText(body, 'ServiceException');
    return new ApiError(status, reason ?? `The server answered ${status}. Try again in a moment.`);
  }
}

/** @param {Call} call @param {AbortSignal} [signal] @param {string | null} [secret] */
export async function send(call, signal, secret = token()) {
  const headers = new Headers(secret ? { authorization: `Bearer ${secret}` } : {});
  const options = { method: method(call), body: call.body, headers, signal };
  const response = await fetch(url(call), { ...options, cache: 'no-store' }).catch((error) => {
    throw signal?.aborted ? error : unreachable();
  });
  if (!response.ok) throw refusal(response.status, await response.text());
  return response;
}

/** @param {Call} call @param {AbortSignal} [signal] @returns {Promise<any>} */
export async function ask(call, signal) {
  const response = await send(call, signal);
  return response.status === 204 ? null : response.json();
}

/** Every page of a list. @param {string} route @param {AbortSignal} signal @param {Params} [params] */
export async function list(route, signal, params = {}) {
  /** @type {any[][]} */
  const pages = [];
  for (let offset = 0; offset !== null;) {
    const page = await ask({ path: route, params: amend(params, { offset, limit: 10000 }) }, signal);
    pages.push(page[route.slice(route.lastIndexOf('/') + 1)]);
    offset = page.next_offset ?? null;
  }
  return pages.flat();
}

/** Sends a file. Unlike fetch, XMLHttpRequest tells how far it has got.
 * @param {Call} call @param {(share: number) => void} progress @param {AbortSignal} signal
 * @returns {Promise<any>} */
export function upload(call, progress, signal) {
  return new Promise((resolve, reject) => {
    const request = new XMLHttpRequest();
    request.open(method(call), url(call));
    request.responseType = 'text';
    if (token()) request.setRequestHeader('authorization', `Bearer ${token()}`);
    request.upload.onprogress = (event) => progress(event.loaded / (event.total || 1));
    request.onload = () =>
      request.status < 300
        ? resolve(JSON.parse(request.responseText))
        : reject(refusal(request.status, request.responseText));
    request.onerror = () => reject(unreachable());
    request.onabort = () => reject(signal.reason);
    signal.addEventListener('abort', () => request.abort());
    request.send(call.body);
  });
}

/** @param {Blob | string} content A string is an address. @param {string} name */
export function save(content, name) {
  const link = document.createElement('a');
  link.href = typeof content === 'string' ? content : URL.createObjectURL(content);
  link.download = name;
  link.click();
  if (content instanceof Blob) setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

/** Saves an answer as a file. A plain link would carry no token. @param {Call} call @param {string} name */
export async function download(call, name) {
  const body = await (await send(call)).blob();
  // Whatever the server calls it, an attached page must never open under the console's origin.
  save(body.slice(0, body.size, 'application/octet-stream'), name);
}

/** The same request as a shell command. It never holds the token. @param {Call} call */
export function curl(call) {
  const quote = (/** @type {string} */ text) => `'${text.replaceAll("'", "'\\''")}'`;
  const { body } = call;
  return [
    `curl ${call.method ? `-X ${call.method} ` : ''}${quote(location.origin + url(call))}`,
    token() && '-H "Authorization: Bearer $WEIR_TOKEN"',
    typeof body === 'string' && `--data-raw ${quote(body)}`,
    body instanceof File && `--data-binary ${quote(`@${body.name}`)}`,
  ]
    .filter(Boolean)
    .join(' \\\n  ');
}
