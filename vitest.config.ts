import { defineConfig } from 'vitest/config'

export default defineConfig({
  test: {
    include: ['test/**/*.test.ts'],
    testTimeout: 30_000,
    hookTimeout: 30_000,
    expect: { poll: { timeout: 10_000 } },
    // Threads and pool processes run the built package, so tests load that same copy through Node itself.
    server: { deps: { external: [/\/dist\//] } },
  },
})
