// Loaded with node --import. It keeps servers that would listen on every interface
// to this machine, and moves one with a fixed port to $FIXED_PORT.
import { Server } from "node:net";

Server.prototype.listen = function (port, ...rest) {
  const callback = rest.find((argument) => typeof argument === "function");
  if (callback) this.once("listening", callback);
  // Given a host, listen binds later, and these servers ask for their address at once.
  this._listen2("127.0.0.1", Number(process.env.FIXED_PORT ?? port), 4, 511);
  return this;
};
