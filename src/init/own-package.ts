import { execSync } from 'node:child_process'
import { cpSync, existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { createRequire } from 'node:module'
import { tmpdir } from 'node:os'
import { dirname, join } from 'node:path'

const manifestFile = createRequire(import.meta.url).resolve('eventseal/package.json')
const { scripts: _scripts, devDependencies: _dev, ...manifest } = JSON.parse(readFileSync(manifestFile, 'utf8'))

export const packageRoot: string = dirname(manifestFile)
export const tarballName: string = `eventseal-${manifest.version}.tgz`

/** This very eventseal as a tarball, which a project can depend on wherever it is checked out. */
export function packSelf(): Buffer {
  // A copy without scripts, because npm would run the build, whose tools an installed eventseal lacks.
  const copy = mkdtempSync(join(tmpdir(), 'eventseal-'))
  try {
    for (const name of [...manifest.files, 'README.md', 'LICENSE']) {
      if (existsSync(join(packageRoot, name))) cpSync(join(packageRoot, name), join(copy, name), { recursive: true })
    }
    writeFileSync(join(copy, 'package.json'), JSON.stringify(manifest, null, 2))
    execSync('npm pack --pack-destination .', { cwd: copy, stdio: 'pipe' })
    return readFileSync(join(copy, tarballName))
  } finally {
    rmSync(copy, { recursive: true, force: true })
  }
}
