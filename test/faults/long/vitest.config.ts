import { join } from 'node:path'
import { defineConfig } from 'vitest/config'
import base from '../../../vitest.config.ts'

/** The checks that take minutes, and so are not part of `npm test`. */
export default defineConfig({
  test: {
    ...base.test,
    root: join(import.meta.dirname, '../../..'),
    include: ['test/faults/long/*.check.ts'],
    testTimeout: 3_600_000,
    disableConsoleIntercept: true,
  },
})
