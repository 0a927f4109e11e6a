import { execFileSync } from 'node:child_process'
import { copyFileSync, existsSync, mkdirSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'

const PACKAGES = ['prisma', '@prisma/client', '@prisma/adapter-pg'].map((name) => `${name}@7.10.1`)
const folder = fileURLToPath(new URL('../../../.cache/prisma/', import.meta.url))

/**
 * Installs Prisma into the cache, as it is too large to be a dev dependency, and generates its client. If that fails
 * it says so loudly, and throws when CI is set.
 */
export function hasPrisma() {
  if (existsSync(join(folder, 'index.ts'))) return true
  try {
    mkdirSync(folder, { recursive: true })
    writeFileSync(join(folder, 'package.json'), '{ "private": true, "type": "module" }\n')
    copyFileSync(new URL('./schema.prisma', import.meta.url), join(folder, 'schema.prisma'))
    // Generating runs no schema engine, so naming a file for it saves a download.
    const env = {
      ...process.env,
      CHECKPOINT_DISABLE: '1',
      DO_NOT_TRACK: '1',
      PRISMA_SCHEMA_ENGINE_BINARY: process.execPath,
    }
    execFileSync('npm', ['install', '--ignore-scripts', '--no-audit', ...PACKAGES], { cwd: folder, env, stdio: 'pipe' })
    execFileSync('npx', ['prisma', 'generate'], { cwd: folder, env, stdio: 'pipe' })
    const index =
      "export { PrismaPg } from '@prisma/adapter-pg'\nexport { PrismaClient } from './generated/client.js'\n"
    writeFileSync(join(folder, 'index.ts'), index)
    return true
  } catch (cause) {
    if (process.env.CI) throw cause
    process.stderr.write(`\n!!! SKIPPED. The tests that need Prisma cannot run: ${(cause as Error).message}\n\n`)
    return false
  }
}
