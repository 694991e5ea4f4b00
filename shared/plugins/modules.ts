import { createRequire, isBuiltin } from 'node:module'
import { dirname } from 'node:path'
import { pathToFileURL } from 'node:url'
import { runInThisContext } from 'node:vm'
import { isPath, isUserFile, type LoadMode, type Sources } from './sources.ts'

/** The names that jiti's compiled code expects, here and in `__JITI_ERROR__`. */
const PARAMETERS = 'exports, require, module, __filename, __dirname, jitiImport, jitiESMResolve'

interface Exports {
  __esModule?: boolean
  __JITI_ERROR__?: { message: string; line: number; column: number }
}

interface UserModule {
  exports: Exports | undefined
  /** Settles when its top level has run. Absent for one that was required, which runs at once. */
  evaluation?: Promise<unknown>
  /** The module that its top level is importing now. */
  awaiting?: UserModule | undefined
}

/**
 * One instance of each of the user's modules. Node never forgets a module that it has imported, so these run outside
 * its cache, and the next set of plugins gets instances of its own.
 */
export class UserModules {
  private readonly sources: Sources
  private readonly modules = new Map<string, UserModule>()

  constructor(sources: Sources) {
    this.sources = sources
  }

  /** Resolves to the namespace of `file`. */
  async import(file: string, importer?: UserModule): Promise<unknown> {
    if (!isUserFile(file)) return this.sources.importPackage(file)
    const module = this.modules.get(file) ?? this.evaluate(file, 'import')
    if (!importer || !leadsTo(module, importer)) {
      if (importer) importer.awaiting = module
      try {
        await module.evaluation
      } finally {
        if (importer) importer.awaiting = undefined
      }
    }
    const { exports } = module
    throwSyntaxError(file, exports)
    return exports?.__esModule ? exports : { ...exports, default: exports }
  }

  private require(file: string): unknown {
    const { exports } = this.modules.get(file) ?? this.evaluate(file, 'require')
    throwSyntaxError(file, exports)
    return exports
  }

  private evaluate(file: string, mode: LoadMode): UserModule {
    const { sources } = this
    const header = `(${mode === 'import' ? 'async ' : ''}function (${PARAMETERS}) {`
    const body = runInThisContext(`${header}${sources.compile(file, mode)}\n})`, {
      filename: file,
      displayErrors: false,
    }) as (...values: unknown[]) => unknown
    const module: UserModule = { exports: {} }
    const locate = (name: string, by: LoadMode): string => {
      const target = isBuiltin(name) ? name : sources.locate(name, file, by)
      if (target !== undefined) return target
      throw Object.assign(new Error(`Cannot find module '${name}' imported from ${file}`), { code: 'MODULE_NOT_FOUND' })
    }
    const requireHere = (name: string) => {
      const target = locate(name, 'require')
      return isLocal(name) && isUserFile(target) ? this.require(target) : sources.requirePackage(target)
    }
    const importHere = async (specifier: unknown) => {
      const name = String(specifier)
      const target = locate(name, 'import')
      return isLocal(name) ? this.import(target, module) : sources.importPackage(target)
    }
    const resolveHere = (name: string) => (isBuiltin(name) ? name : pathToFileURL(locate(name, 'import')).href)
    const { exports } = module
    const require = Object.assign(requireHere, { resolve: createRequire(file).resolve })
    const run = () => body.call(exports, exports, require, module, file, dirname(file), importHere, resolveHere)

    this.modules.set(file, module)
    if (mode === 'import') {
      // Later, so that its importer is marked as waiting before a cycle can lead back to it.
      module.evaluation = Promise.resolve().then(run)
      return module
    }
    try {
      run()
    } catch (error) {
      this.modules.delete(file)
      throw error
    }
    return module
  }
}

/** A path, or one of the `imports` of the user's package.json. */
function isLocal(name: string): boolean {
  return isPath(name) || name.startsWith('#')
}

/** Whether to wait for `module` would close a cycle of imports. */
function leadsTo(module: UserModule, importer: UserModule): boolean {
  for (let step: UserModule | undefined = module; step; step = step.awaiting) if (step === importer) return true
  return false
}

function throwSyntaxError(file: string, exports: Exports | undefined): void {
  const error = exports?.__JITI_ERROR__
  if (error) throw new SyntaxError(`${error.message.trim()} at ${file}:${error.line}:${error.column + 1}`)
}
