import type { Context } from '@deepseek-ai/cordis'
import type { Config } from '../../shared/config/types.ts'
import { type ImportedPlugin, PluginImporter } from '../../shared/plugins/importer.ts'
import { awaitPlugins, isActive, type MountedPlugin, mountPlugins, unmountPlugins } from '../../shared/plugins/mount.ts'
import { SetupError } from '../../shared/setup-error.ts'
import { poolOf } from '../tools/scope.ts'
import { createPoolContext } from './pool-context.ts'

/** The plugins that one config names, as the coordinator has them. */
export class PluginSet {
  private readonly config: Config
  private readonly importer: PluginImporter | undefined
  private coordinatorPlugins: ImportedPlugin[] = []
  private readonly poolPlugins = new Map<string, ImportedPlugin[]>()
  private mounted: MountedPlugin[] = []

  constructor(config: Config) {
    const hasPlugins = config.coordinatorPlugins.length > 0 || config.pools.size > 0
    this.config = config
    this.importer = hasPlugins ? new PluginImporter(config.directory) : undefined
  }

  sourceFiles(): string[] {
    return this.importer?.sourceFiles() ?? []
  }

  /** Lets the next set read the same files anew. */
  forgetSources(): void {
    this.importer?.forget()
  }

  async import(): Promise<void> {
    const { importer, config } = this
    if (!importer) return
    for (const { name, plugins } of config.pools.values()) this.poolPlugins.set(name, await importer.importAll(plugins))
    this.coordinatorPlugins = await importer.importAll(config.coordinatorPlugins)
  }

  /** Throws a `SetupError` unless every plugin is active. Either way, `unmount` undoes it. */
  async mount(root: Context): Promise<void> {
    for (const [pool, plugins] of this.poolPlugins)
      this.mounted.push(...mountPlugins(createPoolContext(root, pool), plugins))
    // Coordinator plugins may name the pools' tools, so those come first.
    await awaitPlugins(root, this.mounted)
    this.mounted.push(...mountPlugins(root, this.coordinatorPlugins))
    await awaitPlugins(root, this.mounted)
    checkListenersCanFire(root)
  }

  async unmount(): Promise<void> {
    await unmountPlugins(this.mounted.splice(0))
  }

  /** The name of a plugin that is not active now, if there is one. */
  inactive(): string | undefined {
    return this.mounted.find(({ fiber }) => !isActive(fiber))?.name
  }
}

/** A pool's services do their work in its threads, so a coordinator plugin's policy on their events would never run. */
function checkListenersCanFire(root: Context): void {
  const { store } = root.reflect
  for (const key of Object.getOwnPropertySymbols(store)) {
    const { name: service, fiber } = store[key]!
    const pool = poolOf(fiber.ctx)
    if (pool === undefined || root.get(service) !== undefined) continue
    for (const [event, hooks] of Object.entries(root.events._hooks)) {
      const stray = event.startsWith(`${service}/`) && hooks.find((hook) => poolOf(hook.ctx) === undefined)
      if (!stray) continue
      throw new SetupError(
        `coordinator plugin "${stray.ctx.fiber.name}" listens to "${event}", which fires only in the threads of pool "${pool}"; move the plugin to that pool's plugins`,
      )
    }
  }
}
