import { createRequire } from 'node:module'

const { version } = createRequire(import.meta.url)('toolfleet/package.json') as { version: string }

export const IDENTITY = { name: 'toolfleet', version }
