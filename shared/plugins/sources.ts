import { existsSync, readFileSync } from 'node:fs'
import { createRequire, isBuiltin } from 'node:module'
import { homedir } from 'node:os'
import { dirname, isAbsolute, join, resolve, sep } from 'node:path'
import { fileURLToPath, pathToFileURL } from 'node:url'
import type { Jiti } from 'jiti'
import { PACKAGE_ROOT } from '../package.ts'

const require = createRequire(import.meta.url)
const OWN_PACKAGE = join(PACKAGE_ROOT, 'dist', sep)
const LITERAL_IMPORT = /\bjitiImport\(["'](\.[^"'\\]+)["']\)/g

export type LoadMode = 'import' | 'require'

/** The user's files as they were when first read. Whoever is given this loads that code, whatever is on disk by then. */
export interface SourceSnapshot {
  /** By mode and file. */
  code: Map<string, string>
  /** The file that a name meant, by mode, importing file and name. */
  targets: Map<string, string>
  files: Set<string>
}

export function emptySnapshot(): SourceSnapshot {
  return { code: new Map(), targets: new Map(), files: new Set() }
}

export function isPath(name: string): boolean {
  return /^(\.\.?([\\/]|$)|file:)/.test(name) || isAbsolute(name)
}

/** Whether a file is read anew at each reload. Any other belongs to a package, which a process loads only once. */
export function isUserFile(file: string): boolean {
  return (
    /\.([cm]?[jt]s|json)$/.test(file) && !file.includes(`${sep}node_modules${sep}`) && !file.startsWith(OWN_PACKAGE)
  )
}

/** Finds and compiles plugins' files, as a program in `directory` would see them. */
export class Sources {
  readonly snapshot: SourceSnapshot
  private readonly directory: string
  private readonly aliases: Record<string, string>
  private lazyJiti: Jiti | undefined

  constructor(directory: string, snapshot: SourceSnapshot) {
    this.directory = directory
    this.snapshot = snapshot
    this.aliases = aliasesFor(directory)
  }

  /** The file that `name` means in the file `from`, if there is one. */
  locate(name: string, from: string, mode: LoadMode): string | undefined {
    const key = `${mode}\0${from}\0${name}`
    const known = this.snapshot.targets.get(key)
    if (known) return known
    const url = this.jiti.esmResolve(isPath(name) && !name.startsWith('file:') ? resolve(dirname(from), name) : name, {
      parentURL: pathToFileURL(from).href,
      conditions: ['node', mode],
      try: true,
    })
    if (!url) return undefined
    const file = fileURLToPath(url)
    this.snapshot.targets.set(key, file)
    return file
  }

  /** The body of a function of `exports`, `require`, `module` and the like, with every line where the author put it. */
  compile(file: string, mode: LoadMode): string {
    const key = `${mode}\0${file}`
    const known = this.snapshot.code.get(key)
    if (known !== undefined) return known
    this.snapshot.files.add(file)
    const source = new TextDecoder().decode(readFileSync(file))
    const code = file.endsWith('.json')
      ? `module.exports = JSON.parse(${JSON.stringify(source)})`
      : this.jiti.transform({ source, filename: file, ts: /\.[cm]?ts$/.test(file), async: mode === 'import' })
    this.snapshot.code.set(key, code)
    // What a tool imports only when it is called belongs to this version of it too.
    for (const [, name] of code.matchAll(LITERAL_IMPORT)) {
      const imported = this.locate(name!, file, 'import')
      if (imported && isUserFile(imported)) this.compile(imported, 'import')
    }
    return code
  }

  /** Takes what `locate` gave, or a built-in's name. A thread that needs only those and our own never loads jiti. */
  importPackage(target: string): Promise<unknown> {
    if (isBuiltin(target)) return import(target)
    return Object.values(this.aliases).includes(target) ? import(pathToFileURL(target).href) : this.jiti.import(target)
  }

  requirePackage(target: string): unknown {
    return isBuiltin(target) ? require(target) : this.jiti(target)
  }

  private get jiti(): Jiti {
    return (this.lazyJiti ??= (require('jiti') as typeof import('jiti')).createJiti(this.directory, {
      alias: this.aliases,
      // It would put a caching proxy between a tool and each of its imports.
      interopDefault: false,
      // The default is under the system's temporary folder, where another user could plant code.
      fsCache: join(process.env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'toolfleet'),
    }))
  }
}

/** A lone plugin file works with nothing installed beside it. */
function aliasesFor(directory: string): Record<string, string> {
  const tools = require.resolve('toolfleet/tools')
  const searchPaths = createRequire(join(directory, 'toolfleet.yaml')).resolve.paths('toolfleet') ?? []
  const isInstalled = (name: string) => searchPaths.some((folder) => existsSync(join(folder, name)))
  return {
    'toolfleet/tools': tools,
    ...(isInstalled('@deepseek-ai/dsh-tools') ? {} : { '@deepseek-ai/dsh-tools': tools }),
    ...(isInstalled('@deepseek-ai/cordis') ? {} : { '@deepseek-ai/cordis': require.resolve('@deepseek-ai/cordis') }),
  }
}
