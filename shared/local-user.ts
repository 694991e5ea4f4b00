/** For records of who did what. It is what the environment says, and proves nothing. */
export const localUser = (): string => process.env.USER || process.env.USERNAME || 'unknown'
