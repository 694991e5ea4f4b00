import { existsSync } from 'node:fs'
import { createRequire } from 'node:module'
import { isAbsolute, join, resolve, sep } from 'node:path'
import { fileURLToPath } from 'node:url'
import type { Plugin } from '@deepseek-ai/cordis'
import type { Jiti } from 'jiti'
import type { PluginSpec } from '../config/types.ts'
import { describeThrown } from '../contract/errors.ts'
import { SetupError } from '../setup-error.ts'

const require = createRequire(import.meta.url)

export interface ImportedPlugin extends PluginSpec {
  plugin: Plugin
}

/** Imports plugins, TypeScript or not, as a program in `directory` would. */
export class PluginImporter {
  private readonly directory: string
  private readonly jiti: Jiti
  private readonly files = new Set<string>()

  constructor(directory: string) {
    const { createJiti } = require('jiti') as typeof import('jiti')
    this.directory = directory
    this.jiti = createJiti(join(directory, 'toolfleet.yaml'), { alias: aliases(directory), interopDefault: true })
  }

  /** The user's own files among those imported so far. */
  sourceFiles(): string[] {
    return [...this.files].filter((file) => !file.includes(`${sep}node_modules${sep}`))
  }

  /** Makes the next importer read the user's files again. */
  forget(): void {
    for (const file of this.sourceFiles()) delete this.jiti.cache[file]
  }

  async importAll(specs: PluginSpec[]): Promise<ImportedPlugin[]> {
    const loadedBefore = new Set(Object.keys(this.jiti.cache))
    const imported: ImportedPlugin[] = []
    try {
      for (const spec of specs) imported.push({ ...spec, plugin: await this.import(spec.name) })
    } finally {
      for (const file of Object.keys(this.jiti.cache)) if (!loadedBefore.has(file)) this.files.add(file)
    }
    return imported
  }

  private async import(name: string): Promise<Plugin> {
    const file = this.locate(name)
    this.files.add(file)
    let module: Record<string, unknown>
    try {
      module = await this.jiti.import(file)
    } catch (error) {
      const reason = describeThrown(error)
        .message.split('\nRequire stack:')[0]!
        .replace(/\s*\n\s*/g, ' ')
      throw new SetupError(`plugin "${name}" failed to load: ${reason}`, { cause: error })
    }
    const plugin = [module.default, module].find(isPlugin)
    if (!plugin)
      throw new SetupError(`plugin "${name}" must export a function "apply", or a plugin as its default export`)
    return plugin
  }

  private locate(name: string): string {
    const path = resolve(this.directory, name)
    const isPath = name.startsWith('.') || isAbsolute(name) || (/\.[cm]?[jt]s$/.test(name) && existsSync(path))
    const url = this.jiti.esmResolve(isPath ? path : name, { try: true })
    if (url) return fileURLToPath(url)
    throw new SetupError(
      isPath
        ? `plugin "${name}" does not exist at ${path}; paths start from the config file's folder`
        : `plugin "${name}" is not installed in ${this.directory}; run "npm install ${name}", or start a file's path with "./"`,
    )
  }
}

function isPlugin(candidate: unknown): candidate is Plugin {
  return typeof candidate === 'function' || typeof (candidate as { apply?: unknown } | undefined)?.apply === 'function'
}

/** A lone plugin file works with nothing installed beside it. */
function aliases(directory: string): Record<string, string> {
  const tools = require.resolve('toolfleet/tools')
  const searchPaths = createRequire(join(directory, 'toolfleet.yaml')).resolve.paths('toolfleet') ?? []
  const isInstalled = (name: string) => searchPaths.some((folder) => existsSync(join(folder, name)))
  return {
    'toolfleet/tools': tools,
    ...(isInstalled('@deepseek-ai/dsh-tools') ? {} : { '@deepseek-ai/dsh-tools': tools }),
    ...(isInstalled('@deepseek-ai/cordis') ? {} : { '@deepseek-ai/cordis': require.resolve('@deepseek-ai/cordis') }),
  }
}
