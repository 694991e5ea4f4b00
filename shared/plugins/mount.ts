import { type Context, type Exporter, type Fiber, Logger, type LoggerType } from '@deepseek-ai/cordis'
import { describeThrown } from '../contract/errors.ts'
import { SetupError } from '../setup-error.ts'
import type { ImportedPlugin } from './importer.ts'

/** Cordis declares its fiber states and log levels as const enums, which have no value at run time. */
const ACTIVE: number = 2
const FAILED: number = 3
const ALL_BUT_DEBUG = 2

export interface MountedPlugin {
  name: string
  fiber: Fiber
}

export function isActive(fiber: Fiber): boolean {
  return fiber.state === ACTIVE && fiber.uid !== null
}

export function mountPlugins(ctx: Context, plugins: ImportedPlugin[]): MountedPlugin[] {
  return plugins.map(({ name, plugin, config }) => ({ name, fiber: ctx.plugin(plugin, config).ctx.fiber }))
}

export async function unmountPlugins(mounted: MountedPlugin[]): Promise<void> {
  await Promise.allSettled(mounted.map(async ({ fiber }) => fiber.dispose()))
}

/** Waits for every `apply`, and throws for a plugin that threw or still waits for a service: Cordis reports neither. */
export async function awaitPlugins(root: Context, mounted: MountedPlugin[]): Promise<void> {
  const allFibers = () => [...root.registry.values()].flatMap((runtime) => [...runtime.fibers])
  for (let busy = allFibers(); busy.length > 0; busy = allFibers().filter((fiber) => fiber.inertia)) {
    await Promise.allSettled(busy.map((fiber) => fiber.await()))
  }
  for (const fiber of allFibers()) {
    const owner = fiber.state === FAILED && mounted.find((plugin) => descendsFrom(fiber, plugin.fiber))
    if (!owner) continue
    await fiber.await().catch((error: unknown) => {
      throw new SetupError(`plugin "${owner.name}" failed to start: ${describeThrown(error).message}`, { cause: error })
    })
  }
  for (const { name, fiber } of mounted) {
    if (isActive(fiber)) continue
    const missing = Object.keys(fiber.inject).filter((service) => fiber.ctx.get(service) === undefined)
    const services = missing.map((service) => `"${service}"`).join(' and ')
    throw new SetupError(
      `plugin "${name}" waits for the service ${services}; add a plugin that provides it to the same list of plugins`,
    )
  }
}

function descendsFrom(fiber: Fiber, ancestor: Fiber): boolean {
  for (let current = fiber; current.runtime; current = current.parent.fiber) if (current === ancestor) return true
  return false
}

/** Sends what plugins write to `ctx.logger` on to `write`. */
export function forwardLogs(root: Context, write: (level: LoggerType, text: string, plugin: string) => void): void {
  const exporter: Exporter = {
    colors: false,
    levels: { default: ALL_BUT_DEBUG },
    export: (message) => write(message.type, Logger.format(exporter, message), message.name),
  }
  root.logger.exporter(exporter)
}
