import { existsSync } from 'node:fs'
import { join, resolve } from 'node:path'
import type { Plugin } from '@deepseek-ai/cordis'
import type { PluginSpec } from '../config/types.ts'
import { describeThrown } from '../contract/errors.ts'
import { SetupError } from '../setup-error.ts'
import { overdue, settlesWithin } from './deadline.ts'
import { UserModules } from './modules.ts'
import { emptySnapshot, isPath, type SourceSnapshot, Sources } from './sources.ts'

export interface ImportedPlugin extends PluginSpec {
  plugin: Plugin
}

/** Imports plugins, TypeScript or not. Each importer runs the user's files anew: from `snapshot`, else from disk. */
export class PluginImporter {
  readonly snapshot: SourceSnapshot
  private readonly directory: string
  private readonly sources: Sources
  private readonly modules: UserModules

  constructor(directory: string, snapshot = emptySnapshot()) {
    this.directory = directory
    this.snapshot = snapshot
    this.sources = new Sources(directory, snapshot)
    this.modules = new UserModules(this.sources)
  }

  async importAll(specs: PluginSpec[], startMs: number): Promise<ImportedPlugin[]> {
    const imported: ImportedPlugin[] = []
    for (const spec of specs) {
      const importing = this.import(spec.name)
      if (!(await settlesWithin(startMs, importing))) {
        throw new SetupError(overdue(`the import of plugin "${spec.name}"`, startMs))
      }
      imported.push({ ...spec, plugin: await importing })
    }
    return imported
  }

  private async import(name: string): Promise<Plugin> {
    const file = this.locate(name)
    let module: { default?: { default?: unknown } }
    try {
      module = (await this.modules.import(file)) as typeof module
    } catch (error) {
      const reason = describeThrown(error)
        .message.split('\nRequire stack:')[0]!
        .replace(/\s*\n\s*/g, ' ')
      throw new SetupError(`plugin "${name}" failed to load: ${reason}`, { cause: error })
    }
    // A package compiled to CommonJS has its default export one level down.
    const plugin = [module.default, module.default?.default, module].find(isPlugin)
    if (!plugin)
      throw new SetupError(`plugin "${name}" must export a function "apply", or a plugin as its default export`)
    return plugin
  }

  private locate(name: string): string {
    const path = resolve(this.directory, name)
    const from = join(this.directory, 'toolfleet.yaml')
    const mayBeFile = isPath(name) || /\.[cm]?[jt]s$/.test(name)
    const file =
      (mayBeFile ? this.sources.locate(name.startsWith('file:') ? name : path, from, 'import') : undefined) ??
      this.sources.locate(name, from, 'import')
    if (file) return file
    throw new SetupError(
      isPath(name) || (mayBeFile && !name.includes('/'))
        ? `plugin "${name}" ${existsSync(path) ? 'has no index file in' : 'does not exist at'} ${path}; paths start from the config file's folder`
        : `plugin "${name}" is not installed in ${this.directory}; run "npm install ${name}", or start a file's path with "./"`,
    )
  }
}

function isPlugin(candidate: unknown): candidate is Plugin {
  return typeof candidate === 'function' || typeof (candidate as { apply?: unknown } | undefined)?.apply === 'function'
}
