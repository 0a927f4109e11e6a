// Node spends most of a short `eventseal check` finding and linking some 250 small modules, so the bin is one file with
// the CLI, the tooling and their libraries. It is CommonJS, which Node starts sooner and whose parts run only when a
// command needs them. The runtime stays outside: commands share it with the user's own code.
import { readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { join, relative, resolve, sep } from 'node:path'
import { build } from 'esbuild'

const outdir = resolve(process.argv[2] ?? 'dist', 'bin')
const dist = resolve(outdir, '..')
const TOOLING = /^(cli|src\/(catalog|codegen|compat|contract|schema|support))\//
const LIBRARIES = /^(yargs|js-yaml|jsonc-parser|ajv|ajv-formats)(\/|$)/

const toolingOnly = {
  name: 'tooling-only',
  setup: ({ onResolve }) =>
    onResolve({ filter: /./ }, ({ path, importer, resolveDir }) => {
      if (!importer || relative(dist, importer).startsWith('..') || LIBRARIES.test(path)) return undefined
      if (!path.startsWith('.')) return { external: true }
      const file = relative(dist, resolve(resolveDir, path)).replaceAll(sep, '/')
      return TOOLING.test(file) ? undefined : { path: `../${file}`, external: true }
    }),
}

// yargs lays out its help with these. Loading them sets up Unicode segmentation, which takes longer than a small check.
const onFirstCall = {
  name: 'on-first-call',
  setup({ onResolve, onLoad }) {
    onResolve({ filter: /^(cliui|string-width)$/ }, ({ path, importer, namespace, resolveDir }) => {
      const isYargs = namespace === 'file' && importer.includes(`${sep}yargs${sep}`)
      return isYargs ? { path, namespace: 'on-first-call', pluginData: resolveDir } : undefined
    })
    onLoad({ filter: /./, namespace: 'on-first-call' }, ({ path, pluginData }) => ({
      contents: `export default (...args) => require(${JSON.stringify(path)}).default(...args)`,
      resolveDir: pluginData,
    }))
  },
}

rmSync(outdir, { recursive: true, force: true })
const { metafile } = await build({
  entryPoints: { eventseal: join(dist, 'cli/bin.js') },
  outdir,
  bundle: true,
  outExtension: { '.js': '.cjs' },
  format: 'cjs',
  define: { 'import.meta.url': 'bundleUrl' },
  banner: { js: `'use strict';const bundleUrl = require('node:url').pathToFileURL(__filename).href;` },
  minifyWhitespace: true,
  minifySyntax: true,
  lineLimit: 120,
  platform: 'node',
  target: 'node20',
  conditions: ['import'],
  mainFields: ['module', 'main'],
  metafile: true,
  plugins: [onFirstCall, toolingOnly],
})

const packages = new Set(
  Object.keys(metafile.inputs).flatMap((file) => /^.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(file) ?? []),
)
const notices = [...packages].sort().map((folder) => {
  const licence = readdirSync(folder).find((name) => /^licen[cs]e/i.test(name))
  return `${folder.split('node_modules/').at(-1)}\n\n${readFileSync(join(folder, licence), 'utf8')}`
})
writeFileSync(join(outdir, 'LICENSES.txt'), notices.join('\n\n'))
