import { fileURLToPath } from 'node:url'
import { defineConfig } from 'vitest/config'

const src = fileURLToPath(new URL('./src/', import.meta.url))

export default defineConfig(({ mode }) => ({
  resolve: {
    alias: [
      { find: /^eventseal$/, replacement: `${src}index.ts` },
      { find: /^eventseal\/(\w+)$/, replacement: `${src}$1.ts` },
    ],
  },
  test: {
    include: [mode === 'long' ? 'test/**/*.long.ts' : 'test/**/*.test.ts'],
    globalSetup: ['test/rig/global-setup.ts'],
    setupFiles: mode === 'jitter' ? ['test/rig/jitter.ts'] : [],
    maxWorkers: mode === 'long' ? 1 : 2,
    testTimeout: 120_000,
    hookTimeout: 180_000,
    expect: { poll: { timeout: 60_000, interval: 25 }, requireAssertions: true },
  },
}))
