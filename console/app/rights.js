// What the viewer's token lets them change. The gateway decides, and this only keeps dead ends off the screen.

import { isEntitlement, LEVELS, parseTarget } from "./names.js";
import { hasRole, me } from "./session.js";

/** @param {string} kind */
export const levelsFor = (kind) => (LEVELS[kind] ?? []).filter((level) => me().levels?.includes(level) ?? true);

/** @param {string} kind */
export const reachesKind = (kind) => me().targets?.some((pattern) => parseTarget(pattern).kind === kind) ?? true;

export function writableKinds() {
  const kinds = hasRole("admin") ? Object.keys(LEVELS) : hasRole("writer") ? ["model", "offer"] : [];
  return kinds.filter(reachesKind);
}

/** @param {string} targetId */
export function mayWrite(targetId) {
  const { kind, model } = parseTarget(targetId);
  return writableKinds().includes(kind) && (hasRole("admin") || kind !== "model" || model !== "controller");
}

/** @param {string} manager */
export const actsAs = (manager) => (hasRole("admin") || manager === me().manager) && !isEntitlement(manager);
