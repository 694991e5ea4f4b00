import { readFile } from 'node:fs/promises'
import { join } from 'node:path'
import { PACKAGE_ROOT } from '../../../../shared/package.ts'
import type { Route } from '../route.ts'

const BUILT = join(PACKAGE_ROOT, 'dist/console')

const FILES = {
  'index.html': 'text/html; charset=utf-8',
  'main.js': 'text/javascript; charset=utf-8',
  'styles.css': 'text/css; charset=utf-8',
  'icon.svg': 'image/svg+xml',
  'licenses.txt': 'text/plain; charset=utf-8',
}

/** The page shows text that tools wrote to someone who holds an operator's token, so it may do very little. */
const HEADERS = {
  'content-security-policy': [
    "default-src 'none'",
    "script-src 'self'",
    "style-src 'self'",
    "img-src 'self'",
    "connect-src 'self'",
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
    "require-trusted-types-for 'script'",
    "trusted-types 'none'",
  ].join('; '),
  'x-content-type-options': 'nosniff',
  // With `no-referrer`, a browser may send `Origin: null` on the page's own POST requests.
  'referrer-policy': 'same-origin',
}

/** These files hold no data and need no token. All that the page shows comes from `/v1`, which does. */
export const consoleRoutes = Object.entries(FILES).map(([name, type]): Route => {
  let text: string | undefined
  return {
    method: 'GET',
    path: name === 'index.html' ? '/' : `/console/${name}`,
    access: 'public',
    async handle(exchange) {
      text ??= await readFile(join(BUILT, name), 'utf8')
      return exchange.send(200, text, { ...HEADERS, 'content-type': type })
    },
  }
})
