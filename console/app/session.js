// Who is signed in. The token lasts as long as the tab, and no longer.

const KEY = "token";
const ROLES = ["requester", "reader", "writer", "admin"];

/** @type {Api.Me | undefined} */
let viewer;

export const token = () => sessionStorage.getItem(KEY);

/** @param {string} bearer @param {Api.Me} caller */
export function begin(bearer, caller) {
  sessionStorage.setItem(KEY, bearer);
  viewer = caller;
}

/** @param {Api.Me} caller What the same token may do now. */
export function update(caller) {
  viewer = caller;
}

export function end() {
  sessionStorage.removeItem(KEY);
}

export function me() {
  if (!viewer) throw new Error("Nobody is signed in.");
  return viewer;
}

/** @param {string} role */
export const hasRole = (role) => ROLES.indexOf(me().role) >= ROLES.indexOf(role);
