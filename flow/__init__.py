"""One public function per command, over a build directory."""
