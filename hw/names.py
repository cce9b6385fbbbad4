"""Module names that every Verilog tool accepts."""

import re
import unicodedata

from ..golden.errors import InputError

_LONGEST = 64
# The keywords of Verilog and SystemVerilog, then the names that a generated top module uses itself.
_RESERVED = frozenset(
    """accept_on alias always always_comb always_ff always_latch and assert assign assume automatic before
    begin bind bins binsof bit bool break buf bufif0 bufif1 byte case casex casez cell chandle checker class
    clocking cmos config const constraint context continue cover covergroup coverpoint cross deassign default
    defparam design disable dist do edge else end endcase endchecker endclass endclocking endconfig
    endfunction endgenerate endgroup endinterface endmodule endpackage endprimitive endprogram endproperty
    endsequence endspecify endtable endtask enum event eventually expect export extends extern final
    first_match for force foreach forever fork forkjoin function generate genvar global highz0 highz1 if iff
    ifnone ignore_bins illegal_bins implements implies import incdir include initial inout input inside
    instance int integer interconnect interface intersect join join_any join_none large let liblist library
    local localparam logic longint macromodule mailbox matches medium modport module nand negedge nettype new
    nexttime nmos nor noshowcancelled not notif0 notif1 null or output package packed parameter pmos posedge
    primitive priority process program property protected pull0 pull1 pulldown pullup pulsestyle_ondetect
    pulsestyle_onevent pure rand randc randcase randsequence rcmos real realtime ref reg reject_on release
    repeat restrict return rnmos rpmos rtran rtranif0 rtranif1 s_always s_eventually s_nexttime s_until
    s_until_with scalared semaphore sequence shortint shortreal showcancelled signed small soft solve specify
    specparam static std string strong strong0 strong1 struct super supply0 supply1 sync_accept_on
    sync_reject_on table tagged task this throughout time timeprecision timeunit tran tranif0 tranif1 tri tri0
    tri1 triand trior trireg type typedef union unique unique0 unsigned until until_with untyped use uwire var
    vectored virtual void wait wait_order wand weak weak0 weak1 while wildcard wire with within wone wor wreal
    xnor xor
    clk rst engine""".split()  # noqa: SIM905
)


def module_name(text: str) -> str:
    """A legal module name that resembles `text`."""
    letters = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()
    name = re.sub(r"[^A-Za-z0-9]+", "_", letters)[:_LONGEST].strip("_") or "network"
    return f"net_{name}" if name[0].isdigit() or name in _RESERVED or name[1:7] == "_axis_" else name


def check_module_name(name: str) -> str:
    if module_name(name) != name:
        raise InputError(f"{name!r} cannot name a Verilog module; try --name {module_name(name)}")
    return name
