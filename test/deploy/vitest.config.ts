import { defineConfig } from 'vitest/config'
import base from '../../vitest.config.ts'

// These checks need programs that `npm test` does not. docs/deployment.md lists them.
export default defineConfig({
  test: { ...base.test, include: ['test/deploy/*.check.ts'], testTimeout: 90_000, hookTimeout: 90_000 },
})
