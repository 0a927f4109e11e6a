// Installs the dependencies if any is missing, so that one command is enough in a fresh clone.
import { spawnSync } from 'node:child_process'
import { existsSync, readFileSync } from 'node:fs'

const root = new URL('..', import.meta.url)
const { dependencies, devDependencies } = JSON.parse(readFileSync(new URL('package.json', root), 'utf8'))
const isInstalled = (name) => existsSync(new URL(`node_modules/${name}/package.json`, root))

if (!Object.keys({ ...dependencies, ...devDependencies }).every(isInstalled) && !process.env.EVENTSEAL_INSTALLING) {
  // The npm that runs this script passes on its own settings, such as --global, which must not apply here.
  const inherited = Object.entries(process.env).filter(
    ([name]) => !/^npm_config_(global|location|prefix|local_prefix|dry_run|omit|json)$/i.test(name),
  )
  const { status } = spawnSync('npm ci --include=dev --no-audit --no-fund', {
    cwd: root,
    shell: true,
    stdio: ['ignore', process.stderr, process.stderr],
    env: { ...Object.fromEntries(inherited), EVENTSEAL_INSTALLING: '1', DO_NOT_TRACK: '1' },
  })
  process.exitCode = status ?? 1
}
